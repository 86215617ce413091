// What a generated kernel keeps for each of a pass's sinks. Start takes the
// first position that the team will see, Merge adds the state of later items,
// and Result gives a row of `degree` items.

#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_SINKS_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_SINKS_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <limits>

#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/fold/row_finder.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cuda {

template <class Real, int kHeld, bool kAverages>
struct Sums {
  using Values = Pack<Real, kHeld>;

  __device__ __forceinline__ void Start(int32_t /*position*/) { totals = {}; }
  __device__ __forceinline__ void Take(const Values& values,
                                       int32_t /*position*/) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) totals[i] += values[i];
  }
  __device__ __forceinline__ void Merge(const Sums& later) {
    Take(later.totals, 0);
  }
  __device__ __forceinline__ Values Result(int32_t degree) const {
    Values result = totals;
    if constexpr (kAverages) {
#pragma unroll
      for (int i = 0; i < kHeld; ++i)
        result[i] /= static_cast<Real>(Max(degree, 1));
    }
    return result;
  }

  Values totals;
};

// It has no Merge: rows stay whole, as one part could overflow and
// another underflow.
template <class Real, int kHeld>
struct Products {
  using Values = Pack<Real, kHeld>;

  __device__ __forceinline__ void Start(int32_t /*position*/) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) totals[i] = 1;
  }
  __device__ __forceinline__ void Take(const Values& values,
                                       int32_t /*position*/) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) totals[i] *= values[i];
  }
  __device__ __forceinline__ Values Result(int32_t /*degree*/) const {
    return totals;
  }

  Values totals;
};

template <class Real, int kHeld, bool kIsMax, bool kRecords>
struct Extremes {
  using Values = Pack<Real, kHeld>;
  static constexpr int kPositions = kRecords ? kHeld : 1;

  __device__ __forceinline__ void Start(int32_t position) {
    const Real infinity = std::numeric_limits<Real>::infinity();
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      best[i] = kIsMax ? -infinity : infinity;
      positions[i % kPositions] = position;
    }
  }
  __device__ __forceinline__ void Offer(int i, Real value, int32_t position) {
    const bool wins = Displaces(kIsMax, value, best[i]);
    best[i] = wins ? value : best[i];
    if constexpr (kRecords) positions[i] = wins ? position : positions[i];
  }
  __device__ __forceinline__ void Take(const Values& values, int32_t position) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) Offer(i, values[i], position);
  }
  __device__ __forceinline__ void Merge(const Extremes& later) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i)
      Offer(i, later.best[i], later.positions[i % kPositions]);
  }
  __device__ __forceinline__ Values Result(int32_t degree) const {
    return degree > 0 ? best : Values{};
  }
  // The id of each winner, or -1 in an empty row.
  __device__ __forceinline__ Pack<int32_t, kHeld> Winners(
      int32_t degree, const RowFinder& finder) const {
    Pack<int32_t, kHeld> ids;
#pragma unroll
    for (int i = 0; i < kHeld; ++i)
      ids[i] = degree > 0 ? RowAt(finder, positions[i]) : -1;
    return ids;
  }

  Values best;
  Pack<int32_t, kPositions> positions;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_SINKS_H_
