#ifndef EDGEFOLD_KERNELS_ATTENTION_DROPOUT_H_
#define EDGEFOLD_KERNELS_ATTENTION_DROPOUT_H_

#include <cmath>
#include <cstdint>

#include "kernels/message/arithmetic.h"
#include "kernels/runtime/split_mix.h"

// Generated GPU kernels include this file, and cannot see the host's headers.
#ifndef __CUDACC_RTC__
#include "kernels/tensor.h"
#endif

namespace edgefold::internal {

// Points to a seed: one integer, or a pair of its low and high 32 bits.
class SeedView {
 public:
  SeedView() = default;
#ifndef __CUDACC_RTC__
  explicit SeedView(const TensorView& seed)
      : data_(seed.data<const uint8_t>()),
        to_high_(seed.ndim() == 1 ? (seed.strides()[0] - 1) * 4 : 0),
        bytes_(seed.ndim() == 1 ? 8 : static_cast<int>(seed.dtype().size())),
        is_signed_(seed.dtype().code == kDLInt) {}
#endif

  EDGEFOLD_ANYWHERE bool is_set() const { return data_ != nullptr; }

  // Must be called on the device that holds the seed.
  EDGEFOLD_ANYWHERE uint64_t Read() const {
    uint64_t bits = 0;
    for (int i = 0; i < bytes_; ++i) {
      bits |= uint64_t{data_[i < 4 ? i : i + to_high_]} << (8 * i);
    }
    const int unused = is_signed_ ? 64 - 8 * bytes_ : 0;
    return static_cast<uint64_t>(static_cast<int64_t>(bits << unused) >>
                                 unused);
  }

 private:
  const uint8_t* data_ = nullptr;
  int64_t to_high_ = 0;  // The bytes between the two halves.
  int bytes_ = 0;
  bool is_signed_ = false;
};

// The dropout mask depends only on the seed, the edge's id and the head, so it
// is never stored: every pass, thread and device computes the same one.
class Dropout {
 public:
  // Seed must be called before this mask is used.
  explicit Dropout(double rate)
      : threshold_(static_cast<uint64_t>(std::ldexp(rate, 64))),
        scale_(1 / (1 - rate)) {}
#ifndef __CUDACC_RTC__
  Dropout(double rate, const TensorView& seed) : Dropout(rate) {
    Seed(SeedView(seed));
  }
#endif

  EDGEFOLD_ANYWHERE void Seed(const SeedView& seed) {
    key_ = SplitMix::At(seed.Read(), 0);
  }

  // Returns 0 for a dropped weight, and 1 / (1 - rate) for a kept one.
  template <class T>
  EDGEFOLD_ANYWHERE T Factor(int64_t edge, int64_t head) const {
    return Keeps(Start(edge), head) ? static_cast<T>(scale_) : 0;
  }

  // Writes Factor(edge, head) for every head.
  template <class T>
  void WriteFactors(int64_t edge, int64_t heads, T* factors) const {
    // Indexing a table avoids a branch that would often be mispredicted.
    const T choices[] = {0, static_cast<T>(scale_)};
    const uint64_t start = Start(edge);
    for (int64_t head = 0; head < heads; ++head) {
      factors[head] = choices[Keeps(start, head) ? 1 : 0];
    }
  }

 private:
  EDGEFOLD_ANYWHERE uint64_t Start(int64_t edge) const {
    return SplitMix::At(key_, edge);
  }
  EDGEFOLD_ANYWHERE bool Keeps(uint64_t start, int64_t head) const {
    return SplitMix::At(start, head + 1) >= threshold_;
  }

  uint64_t key_ = 0;
  uint64_t threshold_;
  double scale_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_ATTENTION_DROPOUT_H_
