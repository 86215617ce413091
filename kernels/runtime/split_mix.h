#ifndef EDGEFOLD_KERNELS_RUNTIME_SPLIT_MIX_H_
#define EDGEFOLD_KERNELS_RUNTIME_SPLIT_MIX_H_

#include <cstdint>

namespace edgefold::internal {

// The generator SplitMix64 (Steele, Lea and Flood 2014). Any of its numbers can
// be computed without those before it, so threads need share no state.
struct SplitMix {
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15;

  // Number `index` of the stream that `key` names. It may be another's key.
  static constexpr uint64_t At(uint64_t key, uint64_t index) {
    uint64_t x = key + index * kStep;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_SPLIT_MIX_H_
