#include "kernels/cuda/graph/read_edges.h"

#include <cub/device/device_scan.cuh>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/cuda/device/for_each.h"
#include "kernels/cuda/device/operands.h"

namespace edgefold::internal::cuda {
namespace {

// An array of any integer or boolean type. It is unset while `bytes` is 0.
struct Integers {
  __device__ bool is_set() const { return bytes != 0; }

  // An unsigned value of 2^63 or more comes out negative, and so out of range.
  __device__ int64_t operator[](int64_t i) const {
    const char* at = data + i * step;
    if (bytes == 8) return *reinterpret_cast<const int64_t*>(at);
    const uint64_t bits = bytes == 4   ? *reinterpret_cast<const uint32_t*>(at)
                          : bytes == 2 ? *reinterpret_cast<const uint16_t*>(at)
                                       : *reinterpret_cast<const uint8_t*>(at);
    const int unused = is_signed ? 64 - 8 * bytes : 0;
    return static_cast<int64_t>(bits << unused) >> unused;
  }

  const char* data = nullptr;
  int64_t step = 0;
  int64_t size = 0;
  int bytes = 0;
  bool is_signed = false;
};

// Makes Integers of a caller's arrays, and keeps any copy that this takes.
class Importer {
 public:
  explicit Importer(const Queue& queue) : queue_(queue) {}

  Integers Import(const std::optional<TensorView>& given) {
    if (!given) return {};
    const DType dtype = given->dtype();
    const TensorView* view = &*given;
    if (DeviceOf(*view).is_cpu()) {
      view = &kept_.emplace_back(queue_.Empty(given->shape(), dtype));
      queue_.StartCopy(*given, *view);
    } else if (reinterpret_cast<uintptr_t>(view->data()) % dtype.size() != 0) {
      view = &kept_.emplace_back(Contiguous(queue_, *given, dtype));
    }
    return {view->data<const char>(), view->strides()[0] * dtype.size(),
            view->size(), static_cast<int>(dtype.size()), dtype.code == kDLInt};
  }

  // The offsets of `runs`, which should go from 0 to `total` and never fall.
  Integers ImportOffsets(const GpuEdges::Runs& runs, int64_t total) {
    const Integers values = Import(runs.values);
    if (!runs.are_lengths) return values;
    const Array offsets =
        kept_.emplace_back(queue_.Empty({values.size + 1}, kInt64));
    auto* sums = offsets.data<int64_t>();
    // Clamping leaves a bad length bad, and keeps the sums from overflowing.
    ForEach(queue_, offsets.size(), [=] __device__(int64_t i) {
      sums[i] = i == 0 ? 0 : Max<int64_t>(Min(values[i - 1], total + 1), -1);
    });
    size_t bytes = 0;
    const auto scan = [&](void* scratch) {
      if (scratch != nullptr && queue_.is_rehearsal()) return;
      Check(
          cub::DeviceScan::InclusiveSum(
              scratch, bytes, sums, sums, static_cast<int32_t>(offsets.size()),
              scratch == nullptr ? nullptr : queue_.stream()),
          "add up the lengths of segments");
    };
    scan(nullptr);  // Only asks for the size.
    scan(queue_.Allocate(static_cast<int64_t>(bytes)).get());
    return Import(offsets);
  }

 private:
  const Queue& queue_;
  std::vector<Array> kept_;
};

// A thread reads one position, and checks one offset.
struct EdgeReader {
  static constexpr int kDst = static_cast<int>(Axis::kDst);

  __device__ void operator()(int64_t i) const {
    if (i < offsets.size) CheckOffset(i);
    if (i >= count) return;
    const int64_t edge = edge_ids.is_set() ? Checked(edge_ids[i], count) : i;
    if (edge < 0) return;
    bool is_real = i >= given || !mask.is_set() || mask[i] != 0;
#pragma unroll
    for (int axis = 0; axis < 4; ++axis) {
      if (axis == kDst || out.on[axis] == nullptr) continue;
      const int64_t id = is_real ? IdOn(axis, i) : -1;
      is_real = id >= 0;
      // Threads that repeat an edge's id race here, so each writes a valid id.
      out.on[axis][edge] = static_cast<int32_t>(Max<int64_t>(id, 0));
    }
    out.on[kDst][edge] = static_cast<int32_t>(is_real ? IdOn(kDst, i) : -1);
  }

  __device__ void CheckOffset(int64_t i) const {
    const int64_t offset = offsets[i];
    if ((i == 0 ? offset != 0 : offset < offsets[i - 1]) ||
        (i + 1 == offsets.size && offset != count)) {
      *is_bad = 1;
    }
  }

  __device__ int64_t Checked(int64_t id, int64_t bound) const {
    if (id >= 0 && id < bound) return id;
    if (id != -1 || !allows_padding) *is_bad = 1;
    return -1;
  }

  __device__ int64_t IdOn(int axis, int64_t position) const {
    if (position >= given) return position - given;
    if (axis == axis_of_runs) return Checked(RunOf(position), bounds[axis]);
    if (!ids[axis].is_set()) return 0;
    const Integers& map = maps[axis];
    const int64_t id =
        Checked(ids[axis][position], map.is_set() ? map.size : bounds[axis]);
    return map.is_set() && id >= 0 ? map[id] : id;
  }

  // The last run that starts at or before `position`.
  __device__ int64_t RunOf(int64_t position) const {
    int64_t run = 0;
    for (int64_t end = offsets.size - 1; end - run > 1;) {
      const int64_t middle = (run + end) / 2;
      if (offsets[middle] <= position) {
        run = middle;
      } else {
        end = middle;
      }
    }
    return run;
  }

  Integers ids[4];
  Integers maps[4];
  int64_t bounds[4] = {};
  Integers offsets;
  int axis_of_runs = -1;
  Integers mask;
  Integers edge_ids;
  int64_t count = 0;
  int64_t given = 0;  // The edges after these are loops.
  bool allows_padding = false;
  IdsByEdge out{};
  int32_t* is_bad = nullptr;
};

}  // namespace

ReadEdges Read(const Queue& queue, const PerAxis<int64_t>& counts,
               const GpuEdges& edges, int32_t* is_bad) {
  const int64_t count = counts[Axis::kEdge];
  const Array memory =
      queue.Empty({HasIds(counts, Axis::kLabel) ? 3 : 2, count}, kInt32);
  if (edges.edge_ids) queue.Fill(memory, 0xff);
  Importer importer(queue);
  EdgeReader reader;
  auto* next = memory.data<int32_t>();
  for (const Axis axis : {Axis::kSrc, Axis::kDst, Axis::kLabel}) {
    if (!HasIds(counts, axis)) continue;
    const int i = static_cast<int>(axis);
    reader.ids[i] = importer.Import(edges.ends[axis].ids);
    reader.maps[i] = importer.Import(edges.ends[axis].map);
    reader.bounds[i] = counts[axis];
    reader.out.on[i] = std::exchange(next, next + count);
  }
  if (edges.runs) {
    reader.offsets = importer.ImportOffsets(*edges.runs, count);
    reader.axis_of_runs = static_cast<int>(edges.runs->axis);
  }
  reader.mask = importer.Import(edges.mask);
  reader.edge_ids = importer.Import(edges.edge_ids);
  reader.count = count;
  reader.given = count - edges.loops;
  reader.allows_padding = edges.is_checked;
  reader.is_bad = is_bad;
  ForEach(queue, Max(count, reader.offsets.size), reader);
  return {memory, reader.out};
}

}  // namespace edgefold::internal::cuda
