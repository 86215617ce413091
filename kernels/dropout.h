#ifndef EDGEFOLD_KERNELS_DROPOUT_H_
#define EDGEFOLD_KERNELS_DROPOUT_H_

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/tensor.h"

namespace edgefold::internal {

// A mask that depends only on the seed, the edge's id and the head. So it is
// never stored, and every pass, thread and device finds the same one.
class Dropout {
 public:
  // `seed` is one integer, or the low and the high 32 bits of one.
  Dropout(double rate, const TensorView& seed)
      : key_(Mix(Read(seed))),
        threshold_(static_cast<uint64_t>(std::ldexp(rate, 64))),
        scale_(1 / (1 - rate)) {}

  // Writes 0 or 1 / (1 - rate) for each of the edge's heads.
  template <class T>
  void WriteFactors(int64_t edge, int64_t heads, T* factors) const {
    const T choices[] = {0,
                         static_cast<T>(scale_)};  // No branch to mispredict.
    uint64_t counter = Mix(key_ + static_cast<uint64_t>(edge) * kStep);
    for (int64_t head = 0; head < heads; ++head) {
      factors[head] = choices[Mix(counter += kStep) >= threshold_ ? 1 : 0];
    }
  }

 private:
  // The step and the mixer of SplitMix64 (Steele, Lea and Flood 2014).
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15;
  static uint64_t Mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  static uint64_t Read(const TensorView& seed) {
    const DType dtype = seed.dtype();
    uint64_t low = 0;
    std::memcpy(&low, seed.data(), dtype.size());
    if (seed.ndim() == 1) {
      uint64_t high = 0;
      std::memcpy(&high, seed.data() + seed.strides()[0] * 4, 4);
      return high << 32 | low;
    }
    const int unused = dtype.code == kDLInt ? 64 - dtype.bits : 0;
    return static_cast<uint64_t>(static_cast<int64_t>(low << unused) >> unused);
  }

  uint64_t key_;
  uint64_t threshold_;
  double scale_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_DROPOUT_H_
