// The steps of which a generated kernel is made. A team holds one item's value
// in its registers, dealt out to the lanes a pack at a time. With 16 lanes and
// packs of 4, lane 1 has the elements 4 to 7 and 68 to 71 of a value of 128.
// Every lane has a value of one element. To read another lane's element, a step
// goes through the team's part of shared memory.
//
// Whole warps call these, since some of them shuffle or wait.

#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_LANES_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_LANES_H_

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/device/team.h"
#include "kernels/cuda/fold/generated/call.h"

namespace edgefold::internal::cuda {

// How a value of kCount elements is dealt out. A tiled value is too large for
// one team, so the team of each tile has only its own part of it.
template <int kCount, int kTeamLanes, int kPackSize, int kHeld, bool kIsTiled>
struct Spread {
  static constexpr int kSize = kCount;
  static constexpr int kLanes = kTeamLanes;
  static constexpr int kPack = kPackSize;
  static constexpr int kRegisters = kHeld;

  // Each of these takes the first register of a pack.
  static __device__ __forceinline__ int Own(const Team& team, int first) {
    return ((kIsTiled ? team.tile * kRegisters : 0) + first) * kLanes +
           team.lane * kPack;
  }
  static __device__ __forceinline__ bool Has(const Team& team, int first) {
    return (!kIsTiled && (first + kPack) * kLanes <= kSize) ||
           Own(team, first) < kSize;
  }
  // A pack past the end repeats the last one, so that no load needs a branch.
  static __device__ __forceinline__ int Start(const Team& team, int first) {
    return kSize > kPack && Has(team, first) ? Own(team, first) : kSize - kPack;
  }
  static __device__ __forceinline__ bool Writes(const Team& team, int first) {
    return Has(team, first) && (kIsTiled || team.tile == 0);
  }
};

// Where each element of three nested loops is, as with a Register's steps.
template <unsigned kMiddle, unsigned kInner, int kOuterStep, int kMiddleStep,
          int kInnerStep>
struct Steps {
  static __device__ __forceinline__ int Of(unsigned element) {
    const unsigned run = element / kInner;
    return static_cast<int>(run / kMiddle) * kOuterStep +
           static_cast<int>(run % kMiddle) * kMiddleStep +
           static_cast<int>(element % kInner) * kInnerStep;
  }
};

// The elements that three nested loops reach in ascending order, from kFirst
// on. A loop of one turn has a step that reaches past them all.
template <unsigned kFirst, unsigned kOuter, unsigned kOuterStep,
          unsigned kMiddle, unsigned kMiddleStep, unsigned kInner,
          unsigned kInnerStep>
struct Window {
  // How many come before `element`, or -1 if it is not one of them.
  static __device__ __forceinline__ int RankOf(unsigned element) {
    // An element before the first wraps round, and so is past the last.
    const unsigned distance = element - kFirst;
    const unsigned in_run = distance % kOuterStep % kMiddleStep;
    const unsigned i = distance / kOuterStep;
    const unsigned j = distance % kOuterStep / kMiddleStep;
    const unsigned k = in_run / kInnerStep;
    return i < kOuter && j < kMiddle && k < kInner && in_run % kInnerStep == 0
               ? static_cast<int>((i * kMiddle + j) * kInner + k)
               : -1;
  }
};

// The three kinds of memory below each have At(index). PackAt gives the
// elements from an index on, which must be a multiple of their number.

template <class Real, Element kElement>
struct InArray {
  __device__ __forceinline__ InArray(const RowArray& array, int32_t row,
                                     int offset)
      : data(InRow(array.data, row, array.row_bytes)), offset(offset) {}

  __device__ __forceinline__ Real At(int index) const {
    if constexpr (kElement == Element::kFloat64) {
      return __ldg(static_cast<const double*>(data) + offset + index);
    } else {
      return LoadElement<float>(data, kElement, offset + index);
    }
  }

  template <int kSize>
  __device__ __forceinline__ Pack<Real, kSize> PackAt(int index) const {
    using T =
        std::conditional_t<kElement == Element::kFloat16, __half,
                           std::conditional_t<kElement == Element::kBFloat16,
                                              __nv_bfloat16, float>>;
    using V = Vector<T, kSize>;
    return V::Widen(V::Load(static_cast<const T*>(data) + offset + index));
  }

  const void* data;
  int offset;
};

template <class Real>
struct InShared {
  __device__ __forceinline__ Real At(int index) const { return data[index]; }
  const Real* data;
};

template <class Real>
struct Number {
  __device__ __forceinline__ Real At(int /*index*/) const { return value; }
  Real value;
};

// Element e of the result is at Where::Of(e). If kIsPacked, a pack's elements
// are adjacent and aligned there.
template <class S, class Where, bool kIsPacked, class Memory>
__device__ __forceinline__ auto Read(const Team& team, const Memory& from) {
  Pack<decltype(from.At(0)), S::kRegisters> values;
#pragma unroll
  for (int first = 0; first < S::kRegisters; first += S::kPack) {
    const int start = S::Start(team, first);
    if constexpr (kIsPacked) {
      const auto pack = from.template PackAt<S::kPack>(Where::Of(start));
#pragma unroll
      for (int i = 0; i < S::kPack; ++i) values[first + i] = pack[i];
    } else {
#pragma unroll
      for (int i = 0; i < S::kPack; ++i)
        values[first + i] = from.At(Where::Of(start + i));
    }
  }
  return values;
}

// `values`, with what Read would give in place of the elements of window W.
template <class S, class W, class Where, class Memory, class Real, int kHeld>
__device__ __forceinline__ Pack<Real, S::kRegisters> Insert(
    const Team& team, const Memory& from, const Pack<Real, kHeld>& values) {
  Pack<Real, S::kRegisters> joined;
#pragma unroll
  for (int i = 0; i < S::kRegisters; ++i) {
    const int rank =
        W::RankOf(S::Start(team, i / S::kPack * S::kPack) + i % S::kPack);
    joined[i] = rank < 0 ? values[i % kHeld] : from.At(Where::Of(rank));
  }
  return joined;
}

// The first wait lets other lanes finish reading what was there before.
template <class S, class Where, class Real>
__device__ __forceinline__ void Share(const Team& team,
                                      const Pack<Real, S::kRegisters>& values,
                                      Real* to) {
  __syncwarp();
#pragma unroll
  for (int first = 0; first < S::kRegisters; first += S::kPack) {
    if (!S::Has(team, first)) continue;
#pragma unroll
    for (int i = 0; i < S::kPack; ++i)
      to[Where::Of(S::Own(team, first) + i)] = values[first + i];
  }
  __syncwarp();
}

// Each operand is dealt out as the result is, or has one element.
template <class S, class Function, class Real, int... kHeld>
__device__ __forceinline__ Pack<Real, S::kRegisters> Map(
    const Function& function, const Pack<Real, kHeld>&... operands) {
  Pack<Real, S::kRegisters> values;
#pragma unroll
  for (int i = 0; i < S::kRegisters; ++i)
    values[i] = function(operands[i % kHeld]...);
  return values;
}

template <bool kIsMax, class Real>
__device__ __forceinline__ Real Combine(Real a, Real b) {
  return kIsMax ? Max(a, b) : a + b;
}

template <bool kIsMax, int kLanes, class Real>
__device__ __forceinline__ Real CombineLanes(Real value) {
#pragma unroll
  for (int step = kLanes / 2; step > 0; step /= 2)
    value = Combine<kIsMax>(value, __shfl_xor_sync(kWholeWarp, value, step));
  return value;
}

// The sum or the maximum of all of a value.
template <class S, bool kIsMax, class Real>
__device__ __forceinline__ Pack<Real, 1> ReduceAll(
    const Team& team, const Pack<Real, S::kRegisters>& values) {
  // Adding -0 changes nothing, and nor does a repeated pack change a maximum.
  Real total = kIsMax ? values[0] : static_cast<Real>(-0.0);
#pragma unroll
  for (int i = 0; i < S::kRegisters; ++i) {
    if (kIsMax || S::Has(team, i / S::kPack * S::kPack))
      total = Combine<kIsMax>(total, values[i]);
  }
  return {{CombineLanes<kIsMax, S::kLanes>(total)}};
}

// Reduces each run of kLength elements into shared memory. A run takes a power
// of two of the lanes, or all of them several times.
template <class S, bool kIsMax, int kLength, class Real>
__device__ __forceinline__ void ReduceRuns(
    const Team& team, const Pack<Real, S::kRegisters>& values, Real* to) {
  constexpr int kLanes = Min(kLength / S::kPack, S::kLanes);
  constexpr int kHeld = kLength / kLanes;
  __syncwarp();
#pragma unroll
  for (int first = 0; first < S::kRegisters; first += kHeld) {
    Real total = values[first];
#pragma unroll
    for (int i = 1; i < kHeld; ++i)
      total = Combine<kIsMax>(total, values[first + i]);
    total = CombineLanes<kIsMax, kLanes>(total);
    if (team.lane % kLanes == 0 && S::Has(team, first))
      to[S::Own(team, first) / kLength] = total;
  }
  __syncwarp();
}

// Reduces the middle axis of a value of shape (any, kMiddle, kInner).
template <class S, bool kIsMax, int kMiddle, int kInner, class Memory>
__device__ __forceinline__ auto ReduceMiddle(const Team& team,
                                             const Memory& from) {
  Pack<decltype(from.At(0)), S::kRegisters> values;
#pragma unroll
  for (int i = 0; i < S::kRegisters; ++i) {
    const int element = S::Start(team, i / S::kPack * S::kPack) + i % S::kPack;
    const int first = element / kInner * kMiddle * kInner + element % kInner;
    auto total = from.At(first);
#pragma unroll 4
    for (int j = 1; j < kMiddle; ++j)
      total = Combine<kIsMax>(total, from.At(first + j * kInner));
    values[i] = total;
  }
  return values;
}

// The shape of a batch of products of (kRows, kDepth) and (kDepth, kColumns)
// matrices. If kIsTransposed, the first is stored as (kDepth, kRows).
template <int kRowCount, int kDepthCount, int kColumnCount, bool kIsTransposed>
struct Matrices {
  static constexpr int kDepth = kDepthCount;
  static constexpr int kColumns = kColumnCount;
  static constexpr int kLeftStep = kIsTransposed ? kRowCount : 1;

  static __device__ __forceinline__ int Left(unsigned element) {
    const auto row = static_cast<int>(element / kColumns % kRowCount);
    return Matrix(element) * kRowCount * kDepth +
           row * (kIsTransposed ? 1 : kDepth);
  }
  static __device__ __forceinline__ int Right(unsigned element) {
    return Matrix(element) * kDepth * kColumns +
           static_cast<int>(element % kColumns);
  }
  static __device__ __forceinline__ int Matrix(unsigned element) {
    return static_cast<int>(element / kColumns / kRowCount);
  }
};

template <class S, class M, bool kAbsorbs, bool kIsRightPacked, class Left,
          class Right>
__device__ __forceinline__ auto Multiply(const Team& team, const Left& left,
                                         const Right& right) {
  using Real = decltype(left.At(0));
  // These many neighbouring elements are in one row, and so share a factor.
  constexpr int kRun = M::kColumns % S::kPack == 0 ? S::kPack : 1;
  Pack<Real, S::kRegisters> values{};
#pragma unroll 4
  for (int k = 0; k < M::kDepth; ++k) {
#pragma unroll
    for (int first = 0; first < S::kRegisters; first += kRun) {
      const int element =
          S::Start(team, first / S::kPack * S::kPack) + first % S::kPack;
      const Real a = left.At(M::Left(element) + k * M::kLeftStep);
      const int at = M::Right(element) + k * M::kColumns;
      Pack<Real, kRun> b;
      if constexpr (kIsRightPacked) {
        b = right.template PackAt<kRun>(at);
      } else {
#pragma unroll
        for (int i = 0; i < kRun; ++i) b[i] = right.At(at + i);
      }
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (!kAbsorbs || (a != 0 && b[i] != 0))
          values[first + i] = std::fma(a, b[i], values[first + i]);
      }
    }
  }
  return values;
}

// Element e of the result is function(e).
template <class S, class Function>
__device__ __forceinline__ auto Tabulate(const Team& team,
                                         const Function& function) {
  Pack<decltype(function(0)), S::kRegisters> values;
#pragma unroll
  for (int i = 0; i < S::kRegisters; ++i)
    values[i] =
        function(S::Start(team, i / S::kPack * S::kPack) + i % S::kPack);
  return values;
}

// 1 for each element of the row whose winner is `edge`, and otherwise 0.
template <class Real, class S>
__device__ __forceinline__ auto Won(const Team& team, const RowArray& array,
                                    int32_t row, int32_t edge) {
  const int32_t* winners =
      InRow(static_cast<const int32_t*>(array.data), row, array.row_bytes);
  return Tabulate<S>(team, [&](int element) -> Real {
    return __ldg(winners + element) == edge ? 1 : 0;
  });
}

template <class Real, class S>
__device__ __forceinline__ auto DropoutFactors(const Team& team,
                                               const Dropout& dropout,
                                               int32_t edge) {
  return Tabulate<S>(
      team, [&](int element) { return dropout.Factor<Real>(edge, element); });
}

template <class S, Element kElement, class T>
__device__ __forceinline__ void Write(const Team& team, const RowArray& array,
                                      int32_t row,
                                      const Pack<T, S::kRegisters>& values) {
#pragma unroll
  for (int first = 0; first < S::kRegisters; first += S::kPack) {
    if (!S::Writes(team, first)) continue;
    Pack<T, S::kPack> pack;
#pragma unroll
    for (int i = 0; i < S::kPack; ++i) pack[i] = values[first + i];
    const int column = S::Own(team, first);
    if constexpr (kElement == Element::kInt32) {
      StorePack(
          InRow(static_cast<T*>(array.data), row, array.row_bytes) + column,
          pack);
    } else {
      Store({array.data, array.row_bytes, kElement}, row, column, pack);
    }
  }
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_LANES_H_
