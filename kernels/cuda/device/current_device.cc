#include "kernels/cuda/device/current_device.h"

#include "kernels/cuda/device/status.h"
#include "kernels/errors.h"

namespace edgefold::internal::cuda {
namespace {

// Two functions of the driver, which the runtime has no equivalent of.
struct Driver {
  int (*get_context)(void** context);
  int (*set_context)(void* context);
};

template <class Function>
void Find(Function& function, const char* name) {
  constexpr unsigned kVersion = 12000;
  void* address = nullptr;
  Check(cudaGetDriverEntryPointByVersion(name, &address, kVersion,
                                         cudaEnableDefault, nullptr),
        "find its driver");
  if (address == nullptr) Check(cudaErrorInsufficientDriver, "find its driver");
  function = reinterpret_cast<Function>(address);
}

const Driver& TheDriver() {
  static const Driver kDriver = [] {
    Driver driver{};
    Find(driver.get_context, "cuCtxGetCurrent");
    Find(driver.set_context, "cuCtxSetCurrent");
    return driver;
  }();
  return kDriver;
}

struct Current {
  void* context = nullptr;
  int index = 0;
};

Current FindCurrent() {
  Current current;
  Check(cudaGetDevice(&current.index), "find a GPU");
  TheDriver().get_context(&current.context);
  // With no context, the runtime may recall a device that a DeviceScope chose.
  if (current.context == nullptr) current.index = 0;
  return current;
}

}  // namespace

Device CurrentDevice() { return Device::Cuda(FindCurrent().index); }

DeviceScope::DeviceScope(Device device) {
  const Current current = FindCurrent();
  if (current.context != nullptr && current.index == device.index()) return;
  int count = 0;
  Check(cudaGetDeviceCount(&count), "count the GPUs");
  if (device.index() >= count) {
    Fail("device must be below cuda:", count, ", the number of GPUs, but is ",
         device.name());
  }
  Check(cudaSetDevice(device.index()), "change the current GPU");
  previous_context_ = current.context;
  has_switched_ = true;
}

DeviceScope::~DeviceScope() {
  if (has_switched_) TheDriver().set_context(previous_context_);
}

}  // namespace edgefold::internal::cuda
