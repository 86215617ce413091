#ifndef EDGEFOLD_KERNELS_CUDA_ATTENTION_RUNNING_SOFTMAX_H_
#define EDGEFOLD_KERNELS_CUDA_ATTENTION_RUNNING_SOFTMAX_H_

#include <cuda_runtime.h>

#include <cmath>
#include <limits>

namespace edgefold::internal::cuda {

// The fast __expf is enough: arguments are never above 0, and its relative
// error grows only as the result vanishes.
__device__ __forceinline__ float Exp(float x) { return __expf(x); }
__device__ __forceinline__ double Exp(double x) { return std::exp(x); }

template <class Real>
__device__ __forceinline__ bool IsMasked(Real score) {
  return score == -std::numeric_limits<Real>::infinity();
}

// A weight of 0 gives 0, even if x is NaN or infinite.
template <class Real>
__device__ __forceinline__ Real Weighed(Real x, Real weight) {
  return weight == 0 ? 0 : x * weight;
}

// The largest of some scores, and the sum of exp(score - that). One score alone
// is {score, 1}.
template <class Real>
struct RunningSoftmax {
  // The factors that rescale each side's weights to the merged maximum.
  struct Scales {
    Real own;
    Real other;
  };

  static __device__ __forceinline__ RunningSoftmax Empty() {
    return {-std::numeric_limits<Real>::infinity(), 0};
  }

  // A NaN score leaves the maximum alone, and makes the sum NaN.
  __device__ __forceinline__ Scales Merge(const RunningSoftmax& other) {
    const Real earlier = maximum;
    maximum = other.maximum > maximum ? other.maximum : maximum;
    const Real shift = Shift();
    const Scales scales{Exp(earlier - shift), Exp(other.maximum - shift)};
    sum = std::fma(sum, scales.own, other.sum * scales.other);
    return scales;
  }

  // With no score above -inf these are 0 and 1, so that every weight is 0.
  __device__ __forceinline__ Real Shift() const {
    return IsMasked(maximum) ? 0 : maximum;
  }
  __device__ __forceinline__ Real Divisor() const { return sum == 0 ? 1 : sum; }

  Real maximum;
  Real sum;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_ATTENTION_RUNNING_SOFTMAX_H_
