#ifndef EDGEFOLD_KERNELS_ARRAY_H_
#define EDGEFOLD_KERNELS_ARRAY_H_

#include <dlpack/dlpack.h>

#include <memory>
#include <utility>

#include "kernels/context.h"
#include "kernels/device.h"
#include "kernels/dtype.h"
#include "kernels/tensor.h"

namespace edgefold {

// A TensorView that keeps its memory alive. Copies share the memory.
class Array : public TensorView {
 public:
  // `owner` may be null if the caller keeps the memory alive.
  Array(TensorView view, std::shared_ptr<const void> owner)
      : TensorView(std::move(view)), owner_(std::move(owner)) {}

  // Allocates an uninitialised, row-major array, aligned to 64 bytes.
  static Array Empty(Shape shape, DType dtype);
  static Array Empty(Shape shape, DType dtype, Device device,
                     const Context& context = {});

  // Takes ownership: the deleter runs exactly once, even if this throws.
  static Array FromDLPack(DLManagedTensorVersioned* tensor);
  static Array FromDLPack(DLManagedTensor* tensor);

  // The result shares the memory until the caller runs its deleter. The legacy
  // form has no read-only flag, so it refuses a read-only array.
  DLManagedTensorVersioned* ToDLPack() const;
  DLManagedTensor* ToLegacyDLPack() const;

 private:
  std::shared_ptr<const void> owner_;
};

// Returns a row-major copy on `device`. A copy between two devices has finished
// when this returns.
Array CopyTo(const TensorView& view, Device device,
             const Context& context = {});

namespace internal {

// Both copy views of any type and device. `out` must be contiguous.
inline Array CopyToHost(const TensorView& view, const Context& context) {
  return CopyTo(view, Device(), context);
}
void CopyFromHost(const TensorView& host, const TensorView& out,
                  const Context& context);

}  // namespace internal
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_ARRAY_H_
