// The loops of kReduceFeatures.

#if defined(EDGEFOLD_KERNELS_CPU_FOLD_REDUCE_FEATURES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_FOLD_REDUCE_FEATURES_INL_H_
#undef EDGEFOLD_KERNELS_CPU_FOLD_REDUCE_FEATURES_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_FOLD_REDUCE_FEATURES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/cpu/fold/block.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// Sums runs of contiguous elements, or of products of two. The lanes of as many
// runs as a vector holds are added up together, which is far cheaper.
template <class T, int kFactors, bool kAbsorbing>
void SumRuns(const Instruction& sum, const Block& block) {
  const Tag<T> d;
  const int64_t runs = sum.extents[0];
  const int64_t length = sum.extents[1];
  const int64_t whole = length / kLanes<T> * kLanes<T>;
  const ItemRows<T> xs = block.Open<T>(sum.in.front());
  const ItemRows<T> ys = block.Open<T>(sum.in.back());
  const int64_t x_step = sum.in.front().steps[0];
  const int64_t y_step = sum.in.back().steps[0];
  const auto add = [](Vector<T> total, Vector<T> x, Vector<T> y) HWY_ATTR {
    if constexpr (kFactors == 1) return total + x;
    if constexpr (kAbsorbing) return total + Math<T>::absorbing_product(x, y);
    return hn::MulAdd(x, y, total);
  };
  T* out = block.Open<T>(sum.out).data;
  Vector<T> batch[kLanes<T>];
  Fill(batch, hn::Zero(d));
  int64_t filled = 0;
  for (int64_t item = 0; item < block.count; ++item) {
    const T* x = xs[item];
    const T* y = ys[item];
    for (int64_t run = 0; run < runs; ++run, x += x_step, y += y_step) {
      Vector<T> total = hn::Zero(d);
      for (int64_t j = 0; j < whole; j += kLanes<T>)
        total = add(total, hn::LoadU(d, x + j), hn::LoadU(d, y + j));
      if (whole < length) {
        total = add(total, hn::LoadN(d, x + whole, length - whole),
                    hn::LoadN(d, y + whole, length - whole));
      }
      batch[filled++] = total;
      if (filled < kLanes<T>) continue;
      hn::StoreU(SumEach<T, kLanes<T>>(batch), d, out);
      out += std::exchange(filled, 0);
    }
  }
  if (filled > 0) hn::StoreU(SumEach<T, kLanes<T>>(batch), d, out);
}

// Reduces an axis that is not the last. A vector may run into elements that are
// written later. The max only shifts a softmax, so it need not keep NaN.
template <class T, bool kIsMax>
void ReduceMiddleAxis(const Instruction& reduce, const Block& block) {
  const Tag<T> d;
  const auto [outer, middle, inner] = reduce.extents;
  const ItemRows<T> in = block.Open<T>(reduce.in[0]);
  T* out = block.Open<T>(reduce.out).data;
  for (int64_t item = 0; item < block.count; ++item) {
    const T* x = in[item];
    for (int64_t i = 0; i < outer; ++i, x += middle * inner, out += inner) {
      for (int64_t k = 0; k < inner; k += kLanes<T>) {
        Vector<T> total = hn::LoadN(d, x + k, inner - k);
        for (int64_t j = 1; j < middle; ++j) {
          const Vector<T> next = hn::LoadN(d, x + j * inner + k, inner - k);
          total = kIsMax ? hn::Max(total, next) : total + next;
        }
        hn::StoreU(total, d, out + k);
      }
    }
  }
}

template <class T>
BlockKernel FeatureKernelFor(const Instruction& reduce) {
  if (reduce.reducer == Reducer::kMax) return ReduceMiddleAxis<T, true>;
  if (reduce.extents[2] > 1) return ReduceMiddleAxis<T, false>;
  if (reduce.in.size() == 1) return SumRuns<T, 1, false>;
  return reduce.absorbing ? SumRuns<T, 2, true> : SumRuns<T, 2, false>;
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
