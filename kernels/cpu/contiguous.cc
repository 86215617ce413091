#include "kernels/cpu/contiguous.h"

#include <atomic>
#include <cstring>
#include <memory>

#include "kernels/layout/strided.h"

namespace edgefold::internal::cpu {
namespace {

std::atomic<int64_t> copied_bytes = 0;

bool IsUsable(const TensorView& view, DType dtype) {
  return view.dtype() == dtype && view.IsContiguous(1) &&
         reinterpret_cast<uintptr_t>(view.data()) % dtype.size() == 0;
}

void Copy(const Context& context, const TensorView& from,
          const TensorView& to) {
  copied_bytes += to.size() * to.dtype().size();
  // Only winners are integers, and they keep their type.
  (from.dtype() == kInt32 ? CopyElements : CopyFeatures)(context, from, to);
}

}  // namespace

Array ReadableAs(const Context& context, const TensorView& view, DType dtype) {
  if (IsUsable(view, dtype)) return {view, nullptr};
  // The gradient of a sum is one row repeated; copy that row once.
  const bool repeated = view.strides()[0] == 0;
  Shape shape = view.shape();
  if (repeated) shape[0] = 1;
  Array copy = Array::Empty(shape, dtype);
  Copy(context, TensorView(view.data(), view.dtype(), shape, view.strides()),
       copy);
  if (!repeated) return copy;
  Shape strides = copy.strides();
  strides[0] = 0;
  return {TensorView(copy.data(), dtype, view.shape(), strides),
          std::make_shared<Array>(copy)};
}

Array WritableAs(const TensorView& view, DType dtype) {
  if (IsUsable(view, dtype)) return {view, nullptr};
  return Array::Empty(view.shape(), dtype);
}

void FinishOutput(const Context& context, const Array& written,
                  const TensorView& view) {
  if (written.data() == view.data()) return;
  if (IsUsable(view, view.dtype())) {
    CopyFeatures(context, written, view);  // Only rounds, so it is not counted.
  } else {
    Copy(context, written, view);
  }
}

void FillWithZeros(const Context& context, const TensorView& view) {
  constexpr int64_t kElementsPerTask = 1 << 17;
  const int64_t width = view.size() / view.shape()[0];
  const int64_t bytes = view.dtype().size();
  const int64_t stride = view.strides()[0];
  context.ParallelRanges(view.shape()[0], kElementsPerTask / width,
                         [&](int64_t begin, int64_t end) {
                           const int64_t step =
                               stride == width ? end - begin : 1;
                           for (int64_t row = begin; row < end; row += step) {
                             std::memset(view.data() + row * stride * bytes, 0,
                                         step * width * bytes);
                           }
                         });
}

void WriteZeros(const Context& context, const TensorView& view) {
  if (view.size() == 0) return;
  const Array written = WritableAs(view, view.dtype());
  FillWithZeros(context, written);
  FinishOutput(context, written, view);
}

int64_t CopiedBytes() { return copied_bytes; }

}  // namespace edgefold::internal::cpu
