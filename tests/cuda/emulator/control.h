// How tests steer the emulator.

#ifndef EDGEFOLD_TESTS_CUDA_EMULATOR_CONTROL_H_
#define EDGEFOLD_TESTS_CUDA_EMULATOR_CONTROL_H_

#include <cuda_runtime.h>

#include <array>
#include <cstdint>
#include <functional>

namespace edgefold::emulator {

inline constexpr int kDevices = 2;

// In which order blocks, and the threads that are ready, take their turns.
enum class Order : uint8_t { kForward, kBackward, kShuffled };
enum class Cusparse : uint8_t { kWorks, kAbsent, kDeclines, kOld };

struct Settings {
  Order order = Order::kShuffled;
  bool has_driver = true;
  bool has_pools = true;
  int64_t memory_bytes = int64_t{12} << 30;  // Of each device.
  Cusparse cusparse = Cusparse::kWorks;
};
inline Settings settings;

// What has happened so far.
struct Counters {
  int64_t waits = 0;  // Of the host, for a stream or a device.
  int64_t mallocs = 0;
  int64_t pool_allocations = 0;
  int64_t live_blocks = 0;
  int64_t cusparse_plans = 0;
  int64_t sorts = 0;
  std::array<bool, kDevices> has_context{};
};
inline Counters counters;

// On the current device. It does not wait for the default stream.
cudaStream_t CreateStream();

// Records what `body` puts on the stream, as a CUDA graph does. The result puts
// it there again. Waiting for a stream, cudaMalloc and freeing on the legacy
// stream during `body` are faults. Waiting for the device returns an error.
std::function<void()> Capture(cudaStream_t stream,
                              const std::function<void()>& body);

}  // namespace edgefold::emulator

#endif  // EDGEFOLD_TESTS_CUDA_EMULATOR_CONTROL_H_
