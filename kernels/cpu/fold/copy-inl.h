// The loops of kCopy, which gathers, stores, broadcasts, slices and converts.

#if defined(EDGEFOLD_KERNELS_CPU_FOLD_COPY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_FOLD_COPY_INL_H_
#undef EDGEFOLD_KERNELS_CPU_FOLD_COPY_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_FOLD_COPY_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/cpu/fold/block.h"
#include "kernels/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// Calls copy(from, to) for the start of each innermost loop.
template <class From, class To, class Copy>
HWY_INLINE void ForEachRun(const Instruction& instruction, const Block& block,
                           const Copy& copy) {
  const ItemRows<From> from = block.Open<From>(instruction.in[0]);
  const ItemRows<To> to = block.Open<To>(instruction.out);
  const PerLoop from_steps = instruction.in[0].steps;
  const PerLoop to_steps = instruction.out.steps;
  const int64_t count = block.count;
  const int64_t outer = instruction.extents[0];
  const int64_t middle = instruction.extents[1];
  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t j = 0; j < middle; ++j) {
      const int64_t source = i * from_steps[0] + j * from_steps[1];
      const int64_t target = i * to_steps[0] + j * to_steps[1];
      for (int64_t item = 0; item < count; ++item)
        copy(from[item] + source, to[item] + target);
    }
  }
}

// Uses the widest vectors that fit in a run. The last overlaps the one before.
template <class T, int64_t kWidth = kLanes<T>>
void CopyRuns(const Instruction& copy, const Block& block) {
  const int64_t size = copy.extents[2];
  if constexpr (kWidth > 1) {
    if (size < kWidth) return CopyRuns<T, kWidth / 2>(copy, block);
  }
  const hn::CappedTag<T, kWidth> d;
  const int64_t last = size - kWidth;
  if (copy.in[0].steps[2] == 0) {
    ForEachRun<T, T>(copy, block, [=](const T* from, T* to) HWY_ATTR {
      const auto value = hn::Set(d, *from);
      for (int64_t k = 0; k < last; k += kWidth) hn::StoreU(value, d, to + k);
      hn::StoreU(value, d, to + last);
    });
  } else if (last <= kWidth) {
    ForEachRun<T, T>(copy, block, [=](const T* from, T* to) HWY_ATTR {
      hn::StoreU(hn::LoadU(d, from), d, to);
      hn::StoreU(hn::LoadU(d, from + last), d, to + last);
    });
  } else {
    ForEachRun<T, T>(copy, block, [=](const T* from, T* to) HWY_ATTR {
      for (int64_t k = 0; k < last; k += kWidth)
        hn::StoreU(hn::LoadU(d, from + k), d, to + k);
      hn::StoreU(hn::LoadU(d, from + last), d, to + last);
    });
  }
}

template <class From, class To>
void CopyEachElement(const Instruction& copy, const Block& block) {
  const int64_t size = copy.extents[2];
  const int64_t from_step = copy.in[0].steps[2];
  const int64_t to_step = copy.out.steps[2];
  ForEachRun<From, To>(copy, block, [=](const From* from, To* to) {
    for (int64_t k = 0; k < size; ++k)
      to[k * to_step] = Convert<To>(from[k * from_step]);
  });
}

template <class From, class To>
void ConvertRows(const Instruction& copy, const Block& block) {
  const int64_t size = copy.extents[2];
  if constexpr (sizeof(From) + sizeof(To) == sizeof(float) + 2) {
    if (size >= kLanes<float>) {
      return ForEachRun<From, To>(
          copy, block, [=](const From* from, To* to) HWY_ATTR {
            const Tile<float, 1> tile{};
            for (int64_t k = 0; k < size; k += kLanes<float>) {
              const int64_t at = std::min(k, size - kLanes<float>);
              tile.Store<To>(
                  tile.Load<From>(reinterpret_cast<const std::byte*>(from + at),
                                  0),
                  reinterpret_cast<std::byte*>(to + at), 0);
            }
          });
    }
  }
  CopyEachElement<From, To>(copy, block);
}

template <class T>
void CopyItems(const Instruction& copy, const Block& block) {
  const Register& in = copy.in[0];
  const auto type_of = [&](const Register& reg) {
    return reg.home == Register::Home::kArray ? block.arrays[reg.index].dtype
                                              : DTypeOf<T>::kValue;
  };
  if (type_of(in) != DTypeOf<T>::kValue) {
    VisitFeatureType(type_of(in),
                     [&]<class From>() { ConvertRows<From, T>(copy, block); });
  } else if (type_of(copy.out) != DTypeOf<T>::kValue) {
    VisitFeatureType(type_of(copy.out),
                     [&]<class To>() { ConvertRows<T, To>(copy, block); });
  } else if (copy.out.steps[2] == 1 && (in.steps[2] == 0 || in.steps[2] == 1)) {
    CopyRuns<T>(copy, block);
  } else {
    CopyEachElement<T, T>(copy, block);
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
