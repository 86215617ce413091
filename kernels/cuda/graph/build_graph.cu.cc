// Builds each CSR of a graph by stable radix sorts of 32-bit ids. Sorting the
// edges by source and then by destination gives the CSR by destination. Sorting
// that by source gives the transpose.

#include <array>
#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <functional>
#include <utility>

#include "kernels/cuda/device/for_each.h"
#include "kernels/cuda/device/long_rows.h"
#include "kernels/cuda/device/memory.h"
#include "kernels/cuda/device/scratch.h"
#include "kernels/cuda/graph/graphs.h"
#include "kernels/cuda/graph/order_rows.h"
#include "kernels/cuda/graph/read_edges.h"

namespace edgefold::internal::cuda {
namespace {

// The kernels report to the host in flags. The first four say which axes have
// hubs.
constexpr int kIrregular = 4;  // Some edge is not canonical.
constexpr int kPadded = 5;     // Some edge is in no row.
constexpr int kBad = 6;        // Some id is out of range.
constexpr int kFlags = 7;

constexpr int kSrc = static_cast<int>(Axis::kSrc);
constexpr int kDst = static_cast<int>(Axis::kDst);

// The edges in some order, which starts as that of their ids.
class EdgeOrder {
 public:
  EdgeOrder(const Queue& queue, const PerAxis<int64_t>& counts,
            const IdsByEdge& ids)
      : queue_(queue),
        counts_(counts),
        ids_(ids),
        // Each buffer is aligned as CUB's own are.
        room_(DivideUp<int64_t>(counts[Axis::kEdge], 64) * 64),
        memory_(queue.Empty({4, room_}, kInt32)),
        keys_(memory_.data<uint32_t>(), memory_.data<uint32_t>() + room_),
        edges_(memory_.data<int32_t>() + 2 * room_,
               memory_.data<int32_t>() + 3 * room_) {}

  // By position: each edge's id on the last axis listed, and the edge itself.
  // Padding has the number of rows as its key.
  const uint32_t* keys() { return keys_.Current(); }
  const int32_t* edges() { return edges_.Current(); }

  void ListKeys(Axis axis) {
    uint32_t* keys = keys_.Current();
    int32_t* edges = edges_.Current();
    const int32_t* dst = ids_.on[kDst];
    const int32_t* rows = ids_.on[static_cast<int>(axis)];
    const auto no_row = static_cast<uint32_t>(counts_[axis]);
    const bool is_first = std::exchange(is_first_, false);
    ForEach(queue_, counts_[Axis::kEdge], [=] __device__(int64_t position) {
      if (is_first) edges[position] = static_cast<int32_t>(position);
      const int32_t edge = edges[position];
      keys[position] = dst[edge] < 0 ? no_row : rows[edge];
    });
  }

  void SortBy(Axis axis) {
    ListKeys(axis);
    if (counts_[Axis::kEdge] == 0) return;
    const auto bits = static_cast<int>(
        std::bit_width(static_cast<uint64_t>(counts_[axis]) | 1));
    size_t bytes = 0;
    const auto sort = [&](void* scratch, cudaStream_t stream) {
      Check(cub::DeviceRadixSort::SortPairs(
                scratch, bytes, keys_, edges_,
                static_cast<uint32_t>(counts_[Axis::kEdge]), 0, bits, stream),
            "sort a graph's edges");
    };
    sort(nullptr, nullptr);  // Only asks for the size.
    const auto scratch = queue_.Allocate(static_cast<int64_t>(bytes));
    if (!queue_.is_rehearsal()) sort(scratch.get(), queue_.stream());
  }

 private:
  const Queue& queue_;
  const PerAxis<int64_t>& counts_;
  IdsByEdge ids_;
  int64_t room_;
  Array memory_;
  cub::DoubleBuffer<uint32_t> keys_;
  cub::DoubleBuffer<int32_t> edges_;
  bool is_first_ = true;
};

struct IdsByPosition {
  int32_t* on[4];
};

// `order` must be sorted by `axis`.
void WriteCsr(const Queue& queue, const GpuImage& image, const IdsByEdge& ids,
              EdgeOrder& order, Axis axis, int32_t* flags) {
  const uint32_t* keys = order.keys();
  const int32_t* edges = order.edges();
  const int64_t count = image.counts()[Axis::kEdge];
  const auto rows = static_cast<uint32_t>(image.counts()[axis]);

  const IdsByPosition out{
      {image.Ids(axis, Axis::kSrc), image.Ids(axis, Axis::kDst),
       image.Ids(axis, Axis::kEdge), image.Ids(axis, Axis::kLabel)}};
  int32_t* irregular = axis == Axis::kDst ? flags + kIrregular : nullptr;
  ForEach(queue, count, [=] __device__(int64_t position) {
    const int32_t edge = edges[position];
    const bool is_padding = keys[position] == rows;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (out.on[i] == nullptr) continue;
      out.on[i][position] = ids.on[i] == nullptr ? edge
                            : is_padding         ? 0
                                                 : ids.on[i][edge];
    }
    if (irregular != nullptr &&
        (edge != position || is_padding ||
         (position > 0 && keys[position] == keys[position - 1] &&
          ids.on[kSrc][edge] == ids.on[kSrc][edge - 1]))) {
      *irregular = 1;
    }
  });

  int32_t* offsets = image.Offsets(axis);
  int32_t* has_hubs = flags + static_cast<int>(axis);
  ForEach(queue, image.counts()[axis] + 1, [=] __device__(int64_t i) {
    const auto row = static_cast<uint32_t>(i);
    int64_t begin = 0;
    for (int64_t end = count; begin < end;) {
      const int64_t middle = (begin + end) / 2;
      if (keys[middle] < row) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    offsets[row] = static_cast<int32_t>(begin);
    if (row == rows && begin < count) flags[kPadded] = 1;
    const int64_t hub_end = begin + kHubEdges;
    if (row < rows && hub_end <= count && keys[hub_end - 1] == row) {
      *has_hubs = 1;
    }
  });
  OrderRows(queue, offsets, static_cast<int32_t>(rows), image.RowOrder(axis));
}

void FillImage(const Queue& queue, const GpuImage& image, const GpuEdges& edges,
               const TensorView& flags_on_host) {
  const Array flags = queue.Empty({kFlags}, kInt32);
  queue.Zero(flags);
  queue.Zero(image.words());
  const ReadEdges read =
      Read(queue, image.counts(), edges, flags.data<int32_t>() + kBad);
  EdgeOrder order(queue, image.counts(), read.ids);
  if (!edges.is_sorted) order.SortBy(Axis::kSrc);
  for (const Axis axis : {Axis::kDst, Axis::kSrc, Axis::kLabel}) {
    if (!HasIds(image.counts(), axis)) continue;
    if (axis == Axis::kDst && edges.is_sorted) {
      order.ListKeys(axis);
    } else {
      order.SortBy(axis);
    }
    WriteCsr(queue, image, read.ids, order, axis, flags.data<int32_t>());
  }
  // Waiting also makes the graph ready for every other stream.
  queue.Transfer(flags, flags_on_host);
}

}  // namespace

std::optional<GpuImage> BuildImage(const Queue& queue,
                                   const PerAxis<int64_t>& counts,
                                   const GpuEdges& edges) {
  queue.RefuseCapture();
  GpuImage image = AllocateImage(queue, counts);
  std::array<int32_t, kFlags> seen{};
  const auto fill = [&](const Context& context) {
    FillImage(Queue(context, queue.device()), image, edges,
              TensorView(seen.data(), {kFlags}));
  };
  try {
    WithOneAllocation(queue.context(), queue.device(), std::cref(fill));
  } catch (...) {
    // The caller is about to free ids that the stream may yet copy.
    cudaStreamSynchronize(queue.stream());
    throw;
  }
  if (seen[kBad] != 0 || (edges.edge_ids && seen[kPadded] != 0))
    return std::nullopt;
  GpuImage::Facts facts;
  for (int i = 0; i < 4; ++i) facts.has_hubs.values[i] = seen[i] != 0;
  facts.is_canonical = seen[kIrregular] == 0;
  facts.has_padding = seen[kPadded] != 0;
  image.set_facts(facts);
  return image;
}

}  // namespace edgefold::internal::cuda
