#include "kernels/array.h"

#include "kernels/errors.h"
#include "kernels/layout/strided.h"
#include "kernels/runtime/gpu_runtime.h"
#include "kernels/runtime/memory.h"

namespace edgefold {
namespace {

template <class Managed>
std::shared_ptr<const void> Own(Managed* tensor) {
  if (tensor == nullptr) internal::Fail("the DLPack tensor is null");
  return std::shared_ptr<Managed>(tensor, [](Managed* owned) {
    if (owned->deleter != nullptr) owned->deleter(owned);
  });
}

template <class Managed>
Managed* Export(const Array& array) {
  struct Holder {
    Array array;
    Managed managed;
  };
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): set below.
  auto* holder = new Holder{array, {}};
  const Array& held = holder->array;
  holder->managed.dl_tensor = {
      .data = held.data(),
      .device = held.device(),
      .ndim = static_cast<int32_t>(held.ndim()),
      .dtype = {held.dtype().code, held.dtype().bits, 1},
      .shape = const_cast<int64_t*>(held.shape().data()),
      .strides = const_cast<int64_t*>(held.strides().data()),
      .byte_offset = 0};
  holder->managed.manager_ctx = holder;
  holder->managed.deleter = [](Managed* managed) {
    delete static_cast<Holder*>(managed->manager_ctx);
  };
  return &holder->managed;
}

}  // namespace

Array Array::Empty(Shape shape, DType dtype) {
  const std::shared_ptr<std::byte[]> memory =
      internal::AllocateBytes(internal::NumElements(shape), dtype.size());
  return {TensorView(memory.get(), dtype, std::move(shape)), memory};
}

Array Array::Empty(Shape shape, DType dtype, Device device,
                   const Context& context) {
  if (device.is_cpu()) return Empty(std::move(shape), dtype);
  const std::shared_ptr<void> memory =
      internal::Gpu<internal::GpuRuntime>().allocate(
          context, device, internal::NumElements(shape) * dtype.size());
  return {TensorView(memory.get(), dtype, std::move(shape)).On(device), memory};
}

Array Array::FromDLPack(DLManagedTensorVersioned* tensor) {
  std::shared_ptr<const void> owner = Own(tensor);
  return {*tensor, std::move(owner)};
}

Array Array::FromDLPack(DLManagedTensor* tensor) {
  std::shared_ptr<const void> owner = Own(tensor);
  return {tensor->dl_tensor, std::move(owner)};
}

DLManagedTensorVersioned* Array::ToDLPack() const {
  auto* managed = Export<DLManagedTensorVersioned>(*this);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

DLManagedTensor* Array::ToLegacyDLPack() const {
  if (read_only()) {
    internal::Fail("a read-only array needs DLPack version 1 or later");
  }
  return Export<DLManagedTensor>(*this);
}

Array CopyTo(const TensorView& view, Device device, const Context& context) {
  const Device from = internal::DeviceOf(view);
  if (from != device && !view.IsContiguous()) {
    return CopyTo(CopyTo(view, from, context), device, context);
  }
  // The context's stream belongs to one GPU, so the other uses its default.
  if (from != device && !from.is_cpu() && !device.is_cpu()) {
    return CopyTo(CopyTo(view, Device(), context), device);
  }
  Array copy = Array::Empty(view.shape(), view.dtype(), device, context);
  if (from == device) {
    internal::CopyElements(context, view, copy);
  } else {
    internal::Gpu<internal::GpuRuntime>().transfer(context, view, copy);
  }
  return copy;
}

void internal::CopyFromHost(const TensorView& host, const TensorView& out,
                            const Context& context) {
  if (DeviceOf(out).is_cpu()) return CopyElements(context, host, out);
  Gpu<GpuRuntime>().transfer(
      context,
      host.IsContiguous() ? Array(host, nullptr) : CopyToHost(host, context),
      out);
}

}  // namespace edgefold
