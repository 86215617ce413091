// What comes before a generated source when the host's compiler takes it.

#ifndef EDGEFOLD_TESTS_CUDA_EMULATOR_GENERATED_PRELUDE_H_
#define EDGEFOLD_TESTS_CUDA_EMULATOR_GENERATED_PRELUDE_H_

#include <cuda_runtime.h>

#include "kernels/cuda/fold/generated/kernel.h"
#include "tests/cuda/emulator/running_thread.h"

namespace edgefold::emulator {

// NOLINTBEGIN(misc-definitions-in-headers): each library has one source.
RunningThread running;

// Other threads run in the meantime, and change threadIdx.
void JoinBlock(std::source_location site) {
  const Extent own = threadIdx;
  running.join_block(site);
  threadIdx = own;
}

uint64_t JoinWarp(unsigned mask, uint64_t value, int lane,
                  std::source_location site) {
  const Extent own = threadIdx;
  const uint64_t result = running.join_warp(mask, value, lane, site);
  threadIdx = own;
  return result;
}

extern "C" __global__ void Enter(const RunningThread& thread) {
  running = thread;
  threadIdx = thread.thread;
  blockIdx = thread.block;
  gridDim = thread.grid;
  open_arena = thread.open_arena;
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace edgefold::emulator

#endif  // EDGEFOLD_TESTS_CUDA_EMULATOR_GENERATED_PRELUDE_H_
