// Builds each CSR of a graph, the transpose included, by one radix sort.

#include <array>
#include <bit>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/long_rows.h"
#include "kernels/cuda/graph/graphs.h"

namespace edgefold::internal::cuda {
namespace {

// The kernels report to the host in flags. The first four say which axes have
// hubs, the next that some edge keeps the graph from being canonical, and the
// last that some edge is in no row.
constexpr int kIrregular = 4;
constexpr int kPadded = 5;
constexpr int kFlags = 6;

// Each edge's id on each axis. A null array, as for kEdge, is the identity.
struct IdsByEdge {
  const int32_t* on[4];
};

struct IdsByPosition {
  int32_t* on[4];
};

// A key is an edge's row and then its other end. The sort is stable, so edges
// with equal keys stay in the order of their ids.
struct SortedEdges {
  Array memory;
  const uint64_t* keys;
  const int32_t* edges;
  int shift;  // From a key to its row.
};

int BitsOf(int64_t count) {
  return Max(static_cast<int>(std::bit_width(static_cast<uint64_t>(count))), 1);
}

SortedEdges SortEdges(const Queue& queue, const PerAxis<int64_t>& counts,
                      const IdsByEdge& ids, Axis axis) {
  const Axis other = axis == Axis::kDst ? Axis::kSrc : Axis::kDst;
  const int64_t count = counts[Axis::kEdge];
  const int shift = BitsOf(counts[other]);
  // Two buffers of keys and two of edges, each aligned as CUB's own are.
  const int64_t room = DivideUp<int64_t>(count, 64) * 64;
  const Array memory = queue.Empty({3 * room}, kInt64);
  auto* keys = memory.data<uint64_t>();
  auto* edges = reinterpret_cast<int32_t*>(keys + 2 * room);

  const int32_t* dst = ids.on[static_cast<int>(Axis::kDst)];
  const int32_t* rows = ids.on[static_cast<int>(axis)];
  const int32_t* others = ids.on[static_cast<int>(other)];
  const auto no_row = static_cast<uint64_t>(counts[axis]);
  ForEach(queue, count, [=] __device__(int64_t edge) {
    keys[edge] = dst[edge] < 0 ? no_row << shift
                               : static_cast<uint64_t>(rows[edge]) << shift |
                                     static_cast<uint64_t>(others[edge]);
    edges[edge] = static_cast<int32_t>(edge);
  });

  cub::DoubleBuffer<uint64_t> key_buffers(keys, keys + room);
  cub::DoubleBuffer<int32_t> edge_buffers(edges, edges + room);
  size_t bytes = 0;
  const auto sort = [&](void* scratch) {
    Check(cub::DeviceRadixSort::SortPairs(
              scratch, bytes, key_buffers, edge_buffers,
              static_cast<uint32_t>(count), 0, shift + BitsOf(counts[axis]),
              queue.stream()),
          "sort a graph's edges");
  };
  sort(nullptr);  // Only asks for the size.
  sort(queue.Allocate(static_cast<int64_t>(bytes)).get());
  return {memory, key_buffers.Current(), edge_buffers.Current(), shift};
}

void WriteCsr(const Queue& queue, const GpuImage& image, const IdsByEdge& ids,
              Axis axis, int32_t* flags) {
  const SortedEdges sorted = SortEdges(queue, image.counts(), ids, axis);
  const uint64_t* keys = sorted.keys;
  const int32_t* edges = sorted.edges;
  const int shift = sorted.shift;
  const int64_t count = image.counts()[Axis::kEdge];
  const auto rows = static_cast<uint64_t>(image.counts()[axis]);

  const IdsByPosition out{
      {image.Ids(axis, Axis::kSrc), image.Ids(axis, Axis::kDst),
       image.Ids(axis, Axis::kEdge), image.Ids(axis, Axis::kLabel)}};
  int32_t* irregular = axis == Axis::kDst ? flags + kIrregular : nullptr;
  ForEach(queue, count, [=] __device__(int64_t position) {
    const int32_t edge = edges[position];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (out.on[i] == nullptr) continue;
      out.on[i][position] =
          ids.on[i] == nullptr ? edge : Max(ids.on[i][edge], 0);
    }
    if (irregular != nullptr &&
        (edge != position || keys[position] >> shift == rows ||
         (position > 0 && keys[position] == keys[position - 1]))) {
      *irregular = 1;
    }
  });

  int32_t* offsets = image.Offsets(axis);
  int32_t* has_hubs = flags + static_cast<int>(axis);
  ForEach(queue, image.counts()[axis] + 1, [=] __device__(int64_t i) {
    const auto row = static_cast<uint64_t>(i);
    int64_t begin = 0;
    for (int64_t end = count; begin < end;) {
      const int64_t middle = (begin + end) / 2;
      if (keys[middle] >> shift < row) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    offsets[row] = static_cast<int32_t>(begin);
    if (row == rows && begin < count) flags[kPadded] = 1;
    const int64_t hub_end = begin + kHubEdges;
    if (row < rows && hub_end <= count && keys[hub_end - 1] >> shift == row) {
      *has_hubs = 1;
    }
  });
}

}  // namespace

GpuImage BuildImage(const Queue& queue, const PerAxis<int64_t>& counts,
                    const PerAxis<std::optional<Array>>& ids) {
  queue.RefuseCapture();
  const int64_t length = GpuImage::Length(counts);
  const std::shared_ptr<void> memory = queue.AllocateForGraph(4 * length);
  GpuImage image(
      {TensorView(memory.get(), kInt32, {length}).On(queue.device()), memory},
      counts);
  const Array flags = queue.Empty({kFlags}, kInt32);
  queue.Zero(flags);
  queue.Zero(image.words());

  IdsByEdge by_edge{};
  for (int i = 0; i < 4; ++i) {
    const std::optional<Array>& given = ids.values[i];
    if (given) by_edge.on[i] = given->data<int32_t>();
  }
  for (const Axis axis : {Axis::kDst, Axis::kSrc, Axis::kLabel}) {
    if (!ids[axis] || counts[Axis::kEdge] == 0) continue;
    WriteCsr(queue, image, by_edge, axis, flags.data<int32_t>());
  }

  // Waiting also makes the graph ready for every other stream.
  std::array<int32_t, kFlags> seen{};
  queue.Transfer(flags, TensorView(seen.data(), {kFlags}));
  GpuImage::Facts facts;
  for (int i = 0; i < 4; ++i) facts.has_hubs.values[i] = seen[i] != 0;
  facts.is_canonical = seen[kIrregular] == 0;
  facts.has_padding = seen[kPadded] != 0;
  image.set_facts(facts);
  return image;
}

}  // namespace edgefold::internal::cuda
