// The gradients of GATv2's score toward its nodes, before its weight is
// applied.

// Highway includes this file once for each target.
#if defined(EDGEFOLD_KERNELS_CPU_ATTENTION_SUM_SLOPES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_ATTENTION_SUM_SLOPES_INL_H_
#undef EDGEFOLD_KERNELS_CPU_ATTENTION_SUM_SLOPES_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_ATTENTION_SUM_SLOPES_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "kernels/cpu/simd/reduce_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class Tile>
class SlopeMessage {
  using T = typename Tile::Element;
  using Vectors = typename Tile::Vectors;

 public:
  HWY_INLINE SlopeMessage(const Message& message, int64_t run, Tile tile)
      : tile_(tile),
        x_(message.terms[0], tile.column),
        y_(message.terms[2], tile.column),
        factors_(message, run, tile),
        slope_(
            hn::Set(Tag<T>(), static_cast<Wide<T>>(message.negative_slope))) {}

  HWY_INLINE void AddTo(int64_t position, Vectors& sum) const {
    Vectors x;
    Vectors y;
    Vectors factors;
    tile_.LoadAll(x_.At(position), false, x);
    tile_.LoadAll(y_.At(position), false, y);
    factors_.Form(position, factors);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      const auto rises = hn::Gt(hn::Add(x[v], y[v]), hn::Zero(Tag<T>()));
      sum[v] = hn::MulAdd(hn::IfThenElse(rises, hn::Set(Tag<T>(), 1), slope_),
                          factors[v], sum[v]);
    }
  }

 private:
  Tile tile_;
  Cursor<T> x_;
  Cursor<T> y_;
  HeadFactors<Tile> factors_;
  Vector<T> slope_;
};

template <class T>
void SumSlopes(const Message& message, const Reduction& reduction,
               const Sink& sink) {
  ReduceWith<T, SlopeMessage, Sum, 4>(message, reduction, sink);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
