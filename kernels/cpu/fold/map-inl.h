// The loops of kMap and kWon.

#if defined(EDGEFOLD_KERNELS_CPU_FOLD_MAP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_FOLD_MAP_INL_H_
#undef EDGEFOLD_KERNELS_CPU_FOLD_MAP_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_FOLD_MAP_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/cpu/fold/block.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// The table's functions. They derive from Math to see its names unqualified.
template <class T>
struct Functions;

#define EDGEFOLD_VALUE(name, arity, value, ...)                               \
  struct name {                                                               \
    static constexpr int kArity = arity;                                      \
    static HWY_INLINE V Of(V x, [[maybe_unused]] V y, [[maybe_unused]] V z) { \
      return value;                                                           \
    }                                                                         \
  };
template <>
struct Functions<float> : Math<float> {
  EDGEFOLD_ELEMENTWISE(EDGEFOLD_VALUE)
};
template <>
struct Functions<double> : Math<double> {
  EDGEFOLD_ELEMENTWISE(EDGEFOLD_VALUE)
};
#undef EDGEFOLD_VALUE

// Bit i of kScalars says that operand i has one element for a whole inner loop.
// The last vector of that loop overlaps the one before, so none needs a mask.
template <class T, class Function, int kScalars>
void MapItems(const Instruction& map, const Block& block) {
  constexpr int kArity = Function::kArity;
  // Most functions of one operand are long enough to hide the loop's own cost.
  constexpr bool kUnrolls =
      kArity > 1 && !std::is_same_v<Function, typename Functions<T>::Pow>;
  const Tag<T> d;
  int64_t items = block.count;
  const int64_t outer = map.extents[1];
  int64_t inner = map.extents[2];
  ItemRows<T> in[kArity];
  int64_t steps[kArity];
  bool is_flat = outer == 1;
  EDGEFOLD_UNROLL
  for (int i = 0; i < kArity; ++i) {
    const Register& reg = map.in[i];
    in[i] = block.Open<T>(reg);
    steps[i] = reg.steps[1];
    is_flat &= (kScalars >> i & 1) != 0
                   ? reg.is_uniform()
                   : reg.home == Register::Home::kSlot && reg.stride == inner;
  }
  if (is_flat) {
    inner = std::max(inner * items, kLanes<T>);
    items = 1;
  }
  T* out = block.Open<T>(map.out).data;
  const int64_t last = inner - kLanes<T>;
  for (int64_t item = 0; item < items; ++item) {
    const T* from[kArity];
    EDGEFOLD_UNROLL
    for (int i = 0; i < kArity; ++i) from[i] = in[i][item];
    for (int64_t j = 0; j < outer; ++j, out += inner) {
      Vector<T> x[3] = {hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      EDGEFOLD_UNROLL
      for (int i = 0; i < kArity; ++i) {
        if ((kScalars >> i & 1) != 0) x[i] = hn::Set(d, *from[i]);
      }
      const auto map_vector = [&](int64_t k) HWY_ATTR
          __attribute__((always_inline)) {
            EDGEFOLD_UNROLL
            for (int i = 0; i < kArity; ++i) {
              if ((kScalars >> i & 1) == 0) x[i] = hn::LoadU(d, from[i] + k);
            }
            hn::StoreU(Function::Of(x[0], x[1], x[2]), d, out + k);
          };
      int64_t k = 0;
      for (; kUnrolls && k + 4 * kLanes<T> <= inner; k += 4 * kLanes<T>) {
        EDGEFOLD_UNROLL
        for (int v = 0; v < 4; ++v) map_vector(k + v * kLanes<T>);
      }
      for (; k < inner; k += kLanes<T>) map_vector(std::min(k, last));
      EDGEFOLD_UNROLL
      for (int i = 0; i < kArity; ++i) from[i] += steps[i];
    }
  }
}

// At least one operand is not a scalar.
template <class T, class Function, int kScalars = (1 << Function::kArity) - 2>
BlockKernel MapKernelWith(int scalars) {
  if constexpr (kScalars > 0) {
    if (scalars != kScalars)
      return MapKernelWith<T, Function, kScalars - 1>(scalars);
  }
  return MapItems<T, Function, kScalars>;
}

template <class T>
BlockKernel MapKernelFor(const Instruction& map) {
  int scalars = 0;
  for (size_t i = 0; i < map.in.size(); ++i) {
    if (map.in[i].steps[2] == 0) scalars |= 1 << i;
  }
  switch (map.function) {
#define EDGEFOLD_CASE(name, ...) \
  case Elementwise::k##name:     \
    return MapKernelWith<T, typename Functions<T>::name>(scalars);
    EDGEFOLD_ELEMENTWISE(EDGEFOLD_CASE)
#undef EDGEFOLD_CASE
  }
  return nullptr;
}

// Winners are int32. This widens them to the size of T, so that masks fit both.
template <class T>
HWY_INLINE auto LoadWinners(const int32_t* winners, int64_t count) {
  const hn::Rebind<int32_t, Tag<T>> d;
  const auto narrow =
      count >= kLanes<T> ? hn::LoadU(d, winners) : hn::LoadN(d, winners, count);
  if constexpr (sizeof(T) == sizeof(int32_t)) {
    return narrow;
  } else {
    return hn::PromoteTo(hn::RebindToSigned<Tag<T>>(), narrow);
  }
}

// A vector may run into the next item's elements, which are written later.
template <class T>
void MarkWinners(const Instruction& won, const Block& block) {
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> integers;
  const ItemRows<int32_t> winners = block.Open<int32_t>(won.in[0]);
  const int64_t size = won.extents[2];
  T* out = block.Open<T>(won.out).data;
  for (int64_t item = 0; item < block.count; ++item, out += size) {
    const int32_t* row = winners[item];
    const auto rank =
        hn::Set(integers, static_cast<int32_t>(block.ranks[item]));
    for (int64_t k = 0; k < size; k += kLanes<T>) {
      const auto wins =
          hn::RebindMask(d, LoadWinners<T>(row + k, size - k) == rank);
      hn::StoreU(hn::IfThenElseZero(wins, hn::Set(d, T{1})), d, out + k);
    }
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
