#ifndef EDGEFOLD_KERNELS_DEVICE_H_
#define EDGEFOLD_KERNELS_DEVICE_H_

#include <string>
#include <string_view>

namespace edgefold {

// Where memory is: on the host, which is the default, or on one NVIDIA GPU.
class Device {
 public:
  constexpr Device() = default;
  static Device Cuda(int index);

  bool is_cpu() const { return index_ < 0; }
  // Returns CUDA's number for the device, or -1 for the CPU.
  int index() const { return index_; }
  // "cpu" or "cuda:0".
  std::string name() const;

  friend constexpr bool operator==(Device, Device) = default;

 private:
  int index_ = -1;
};

// Waits for all work on each GPU that the library has used.
void Synchronize();

namespace internal {

// The inverse of Device::name. Plain "cuda" is this thread's current GPU.
Device ParseDevice(std::string_view name);

}  // namespace internal
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_DEVICE_H_
