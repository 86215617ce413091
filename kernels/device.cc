#include "kernels/device.h"

#include <charconv>

#include "kernels/errors.h"
#include "kernels/runtime/gpu_runtime.h"

namespace edgefold {

Device Device::Cuda(int index) {
  if (index < 0) {
    internal::Fail("a GPU's number must not be negative, but is ", index);
  }
  Device device;
  device.index_ = index;
  return device;
}

std::string Device::name() const {
  return is_cpu() ? "cpu" : internal::Concat("cuda:", index_);
}

void Synchronize() {
  if (internal::HasGpuSupport())
    internal::Gpu<internal::GpuRuntime>().synchronize();
}

Device internal::ParseDevice(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (name == "cpu") return {};
  if (name == "cuda") return Gpu<GpuRuntime>().current_device();
  if (name.starts_with(kPrefix)) {
    const char* end = name.data() + name.size();
    int index = -1;
    const auto parsed =
        std::from_chars(name.data() + kPrefix.size(), end, index);
    if (parsed.ptr == end && index >= 0) return Device::Cuda(index);
  }
  Fail("device must be 'cpu', 'cuda' or such as 'cuda:0', but is '", name, "'");
}

}  // namespace edgefold
