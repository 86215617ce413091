// clang-format off
#include "kernels/cpu/simd/targets.h"
#include "kernels/cpu/attention/loops.h"
// clang-format on

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention/loops.cc"
#include <hwy/foreach_target.h>

// These must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "kernels/cpu/simd/formers-inl.h"
#include "kernels/cpu/simd/reduce_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// Sets x[i] = apply(x[i], y[i]), a vector at a time.
template <class T, class Apply>
HWY_INLINE void ForEachVector(int64_t size, T* x, const T* y,
                              const Apply& apply) {
  const Tag<T> d;
  int64_t i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) {
    hn::StoreU(apply(hn::LoadU(d, x + i), hn::LoadU(d, y + i)), d, x + i);
  }
  if (const int64_t rest = size - i; rest > 0) {
    hn::StoreN(apply(hn::LoadN(d, x + i, rest), hn::LoadN(d, y + i, rest)), d,
               x + i, rest);
  }
}

template <class Visitor>
HWY_INLINE void VisitOp(std::optional<Op> op, const Visitor& visit) {
  if (!op) return visit([](auto, auto y) HWY_ATTR { return y; });
  if (op == Op::kAdd)
    return visit([](auto x, auto y) HWY_ATTR { return hn::Add(x, y); });
  if (op == Op::kSub)
    return visit([](auto x, auto y) HWY_ATTR { return hn::Sub(x, y); });
  if (op == Op::kMul)
    return visit([](auto x, auto y) HWY_ATTR { return hn::Mul(x, y); });
  visit([](auto x, auto y) HWY_ATTR { return hn::Div(x, y); });
}

// Combines the heads from `head` on, in vectors of kSize lanes and then of each
// smaller size. That avoids masked stores, which stall the next edge's load.
template <class T, int kSize, class Apply>
HWY_INLINE void CombineHeads(const Term& term, int64_t head, int64_t heads,
                             Range positions, T* buffer, const Apply& apply) {
  const hn::CappedTag<T, kSize> d;
  for (; head + kSize <= heads; head += kSize) {
    const Cursor<T> rows(term, head);
    T* value = buffer + head;
    for (int64_t i = positions.begin; i < positions.end; ++i, value += heads) {
      rows.Prefetch(i, kSize * sizeof(T));
      const auto row = hn::LoadU(d, reinterpret_cast<const T*>(rows.At(i)));
      hn::StoreU(apply(hn::LoadU(d, value), row), d, value);
    }
  }
  if constexpr (kSize > 1) {
    CombineHeads<T, kSize / 2>(term, head, heads, positions, buffer, apply);
  }
}

template <class T>
void CombineRows(std::optional<Op> op, const Term& rows, int64_t heads,
                 Range positions, std::byte* buffer) {
  T* values = reinterpret_cast<T*>(buffer);
  VisitOp(op, [&](const auto& apply) HWY_ATTR {
    if (rows.rows.is_identity() &&
        rows.row_bytes == heads * int64_t{sizeof(T)}) {
      const std::byte* first = Cursor<T>(rows, 0).At(positions.begin);
      ForEachVector((positions.end - positions.begin) * heads, values,
                    reinterpret_cast<const T*>(first), apply);
    } else {
      CombineHeads<T, kLanes<T>>(rows, 0, heads, positions, values, apply);
    }
  });
}

template <class T>
void TransformBuffer(Elementwise op, double constant, int64_t size,
                     std::byte* buffer, const std::byte* other) {
  using V = Vector<T>;
  const Tag<T> d;
  const V c = hn::Set(d, static_cast<T>(constant));
  const V zero = hn::Zero(d);
  const auto each = [&](const auto& apply) HWY_ATTR {
    ForEachVector(size, reinterpret_cast<T*>(buffer),
                  reinterpret_cast<const T*>(other == nullptr ? buffer : other),
                  apply);
  };
  switch (op) {
    case Elementwise::kExp:  // hn::Exp alone would turn a NaN into 0.
      return each([&](V x, V) HWY_ATTR {
        return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(d, x));
      });
    case Elementwise::kScale:
      return each([&](V x, V) HWY_ATTR { return hn::Mul(x, c); });
    case Elementwise::kZeroIfMasked:
      return each([&](V x, V) HWY_ATTR {
        return hn::IfThenZeroElse(hn::Eq(x, hn::Neg(hn::Inf(d))), x);
      });
    case Elementwise::kOneIfZero:
      return each([&](V x, V) HWY_ATTR {
        return hn::IfThenElse(hn::Eq(x, zero), hn::Set(d, 1), x);
      });
    case Elementwise::kTimes:
      return each([&](V x, V y) HWY_ATTR { return hn::Mul(x, y); });
    case Elementwise::kLeaky:
    case Elementwise::kTimesSlopeAt:
      return each([&](V x, V y) HWY_ATTR {
        return hn::IfThenElse(hn::Gt(y, zero), x, hn::Mul(x, c));
      });
  }
}

// Forms the message of AttentionLoops::sum_slopes: the gradient of GATv2's
// score toward a node, before the weight is applied.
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

template <class T>
constexpr AttentionLoops kLoops{CombineRows<Wide<T>>, TransformBuffer<Wide<T>>,
                                SumSlopes<T>};

const AttentionLoops& LoopsFor(DType dtype) {
  if (dtype == kFloat32) return kLoops<float>;
  if (dtype == kFloat64) return kLoops<double>;
  return dtype == kFloat16 ? kLoops<hwy::float16_t> : kLoops<hwy::bfloat16_t>;
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace edgefold::internal::cpu {

const AttentionLoops& AttentionLoopsFor(DType dtype) {
  HWY_EXPORT_T(Table, LoopsFor);
  return HWY_DYNAMIC_DISPATCH_T(Table)(dtype);
}

}  // namespace edgefold::internal::cpu
#endif
