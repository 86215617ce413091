#include "kernels/cuda/device/operands.h"

#include <algorithm>
#include <cstdlib>

#include "kernels/cuda/device/copy.h"
#include "kernels/errors.h"
#include "kernels/runtime/gpu_runtime.h"

namespace edgefold::internal::cuda {
namespace {

constexpr int64_t kPackBytes = 16;
constexpr int64_t kMostInRow = 250'000'000;  // Under 2^31 bytes in any type.

bool IsAligned(const TensorView& view, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(view.data()) % bytes == 0;
}

int32_t RowBytes(const TensorView& view) {
  return static_cast<int32_t>(view.strides()[0] * view.dtype().size());
}

bool IsUsable(const TensorView& view, DType dtype, int pack) {
  if (const int64_t width = view.size() / view.shape()[0]; width > kMostInRow) {
    Fail("on a GPU a row must have at most ", kMostInRow, " features, but has ",
         width);
  }
  const int64_t bytes = std::min(pack * dtype.size(), kPackBytes);
  return view.dtype() == dtype && view.IsContiguous(1) &&
         IsAligned(view, bytes) && std::abs(view.strides()[0]) <= kMostInRow &&
         RowBytes(view) % bytes == 0;
}

}  // namespace

Element ElementOf(DType dtype) {
  if (dtype == kFloat16) return Element::kFloat16;
  if (dtype == kBFloat16) return Element::kBFloat16;
  if (dtype == kFloat32) return Element::kFloat32;
  if (dtype == kFloat64) return Element::kFloat64;
  return dtype == kInt32 ? Element::kInt32 : Element::kInt64;
}

Packing::Packing(DType features, int64_t width)
    : dtype(features), size(static_cast<int>(kPackBytes / features.size())) {
  if (dtype != kFloat64 && width % size == 0) return;
  dtype = Widen(dtype);
  size = dtype == kFloat32 && width % 4 == 0 ? 4 : 1;
}

Operands::Operands(const Queue& queue, const Topology& graph, Axis rows)
    : queue_(queue),
      graph_(graph),
      rows_(rows == Axis::kEdge ? Axis::kDst : graph.Stored(rows)) {
  if (!queue.is_rehearsal()) graph.gpu_image().NoteUseOn(queue.stream());
}

Rows Operands::rows() const {
  const GpuImage& image = graph_.gpu_image();
  return {.offsets = image.Offsets(rows_),
          .order = gpu_variants.orders_rows ? image.RowOrder(rows_) : nullptr,
          .ids = image.Ids(rows_, rows_),
          .edge_ids = Ids(Axis::kEdge),
          .count = static_cast<int32_t>(image.counts()[rows_]),
          .edges = static_cast<int32_t>(image.counts()[Axis::kEdge]),
          .has_hubs = image.facts().has_hubs[rows_]};
}

const int32_t* Operands::Ids(Axis axis) const {
  return graph_.gpu_image().Ids(rows_, graph_.Stored(axis));
}

const int32_t* Operands::IdsUnlessInOrder(Axis axis) const {
  const bool is_in_order = axis == Axis::kEdge && rows_ == Axis::kDst &&
                           graph_.gpu_image().facts().is_canonical;
  return is_in_order ? nullptr : Ids(axis);
}

Term Operands::Read(const TensorView& view, Axis axis, DType dtype, int pack) {
  if (axis == Axis::kNone) {
    Term term = Read(AsOneRow(view), Axis::kEdge, dtype, pack);
    term.row_bytes = 0;
    return term;
  }
  if (view.size() == 0 || IsUsable(view, dtype, pack)) {
    return {view.data(), RowBytes(view), IdsUnlessInOrder(axis),
            ElementOf(dtype)};
  }
  // The gradient of a sum is one row repeated; copy that row once.
  const bool repeated = view.strides()[0] == 0;
  Shape shape = view.shape();
  if (repeated) shape[0] = 1;
  const Array& copy = kept_.emplace_back(queue_.Empty(shape, dtype));
  Copy(queue_, Reinterpreted(view, view.dtype(), shape, view.strides()), copy);
  return {copy.data(), repeated ? 0 : RowBytes(copy), IdsUnlessInOrder(axis),
          ElementOf(dtype)};
}

Sink Operands::Write(const TensorView& view, int pack) {
  if (view.size() == 0) return {};
  const DType dtype = view.dtype();
  if (IsUsable(view, dtype, pack)) {
    return {view.data(), RowBytes(view), ElementOf(dtype)};
  }
  const Array& written =
      unfinished_.emplace_back(queue_.Empty(view.shape(), dtype), view).first;
  return {written.data(), RowBytes(written), ElementOf(dtype)};
}

void Operands::Finish() {
  for (const auto& [written, view] : unfinished_) Copy(queue_, written, view);
}

Array Contiguous(const Queue& queue, const TensorView& view, DType dtype,
                 int64_t alignment) {
  if (view.dtype() == dtype && view.IsContiguous() &&
      IsAligned(view, std::max(alignment, dtype.size()))) {
    return {view, nullptr};
  }
  Array copy = queue.Empty(view.shape(), dtype);
  Copy(queue, view, copy);
  return copy;
}

}  // namespace edgefold::internal::cuda
