#ifndef EDGEFOLD_TESTS_CUDA_EMULATOR_RUNNING_THREAD_H_
#define EDGEFOLD_TESTS_CUDA_EMULATOR_RUNNING_THREAD_H_

#include <cstdint>
#include <source_location>

#include "tests/cuda/emulator/threads.h"

namespace edgefold::emulator {

// A generated kernel is a shared library, which has its own copies of threadIdx
// and the like. The emulator passes this to the library's function `Enter` as
// each thread starts.
struct RunningThread {
  Extent thread;
  Extent block;
  Extent grid;
  uintptr_t open_arena;
  void (*join_block)(std::source_location);
  uint64_t (*join_warp)(unsigned, uint64_t, int, std::source_location);
};

}  // namespace edgefold::emulator

#endif  // EDGEFOLD_TESTS_CUDA_EMULATOR_RUNNING_THREAD_H_
