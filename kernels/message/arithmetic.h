// What the ops and reducers do to single numbers, on every device. The CPU's
// SIMD loops do the same to vectors.

#ifndef EDGEFOLD_KERNELS_MESSAGE_ARITHMETIC_H_
#define EDGEFOLD_KERNELS_MESSAGE_ARITHMETIC_H_

#include <cmath>

// Generated GPU kernels include this file, and cannot see the host's headers.
#ifndef __CUDACC_RTC__
#include "kernels/ops.h"
#endif

#ifdef __CUDACC__
#define EDGEFOLD_ANYWHERE __host__ __device__ __forceinline__
#else
#define EDGEFOLD_ANYWHERE inline
#endif

namespace edgefold::internal {

#ifndef __CUDACC_RTC__
// `op` must not be kDot, which a Chain expresses as a kMul and a sum.
template <class T>
EDGEFOLD_ANYWHERE T ApplyOp(Op op, T a, T b) {
  if (op == Op::kMul) return a * b;
  if (op == Op::kDiv) return a / b;
  return op == Op::kAdd ? a + b : a - b;
}
#endif

// Returns a * b, except that 0 * inf is 0: the infinity may be a finite product
// that overflowed.
template <class T>
EDGEFOLD_ANYWHERE T AbsorbingProduct(T a, T b) {
  const T product = a * b;
  return !std::isnan(product) || std::isnan(a) || std::isnan(b) ? product : 0;
}

// Returns whether `message` replaces `best` in a max or, if not `is_max`, a
// min. A tie keeps the earlier message, and the first NaN beats everything.
template <class T>
EDGEFOLD_ANYWHERE bool Displaces(bool is_max, T message, T best) {
  const bool holds = is_max ? best >= message : best <= message;
  return !holds && !std::isnan(best);
}

template <class T>
EDGEFOLD_ANYWHERE T LeakySlope(T x, T negative_slope) {
  return x > 0 ? 1 : negative_slope;
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_ARITHMETIC_H_
