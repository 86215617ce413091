#include "kernels/runtime/gpu_runtime.h"
#include "tests/cpp/platform.h"
#include "tests/cuda/emulator/control.h"

namespace edgefold::test {

// Not the current device, so every call must switch to it and back.
Device TestDevice() { return Device::Cuda(1); }

// A test's other calls run in shuffled order.
void ForEachVariant(const std::function<void()>& body) {
  using emulator::Order;
  static bool backward = false;
  backward = !backward;
  emulator::settings.order = backward ? Order::kBackward : Order::kForward;
  // Only separate allocations have guards around them.
  internal::gpu_variants.merges_scratch = backward;
  internal::gpu_variants.orders_rows = backward;
  body();
  internal::gpu_variants.merges_scratch = true;
  internal::gpu_variants.orders_rows = true;
  Synchronize();
  emulator::settings.order = Order::kShuffled;
}

}  // namespace edgefold::test
