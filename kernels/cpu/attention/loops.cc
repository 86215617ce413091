// clang-format off
#include "kernels/runtime/simd_targets.h"
#include "kernels/cpu/attention/loops.h"
// clang-format on

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention/loops.cc"
#include <hwy/foreach_target.h>

// These must follow foreach_target.h.
#include <hwy/highway.h>

#include "kernels/cpu/simd/formers-inl.h"
#include "kernels/cpu/simd/math-inl.h"
#include "kernels/cpu/simd/pack-inl.h"
#include "kernels/cpu/simd/reduce_rows-inl.h"
#include "kernels/cpu/simd/unpack-inl.h"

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

template <class T>
HWY_INLINE Vector<T> Weighed(Vector<T> x, Vector<T> weight) {
  return hn::IfThenZeroElse(weight == hn::Zero(Tag<T>()), x * weight);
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

// Covers the heads from `head` on with calls visit(tag, first head), in vectors
// of kSize lanes and then of each smaller size. That avoids masked stores,
// which stall the next edge's load.
template <class T, int kSize = kLanes<T>, class Visitor>
HWY_INLINE void ForHeads(int64_t heads, const Visitor& visit,
                         int64_t head = 0) {
  for (; head + kSize <= heads; head += kSize)
    visit(hn::CappedTag<T, kSize>(), head);
  if constexpr (kSize > 1) ForHeads<T, kSize / 2>(heads, visit, head);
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
      ForHeads<T>(heads, [&](auto d, int64_t head) HWY_ATTR {
        ForEachRowOf(rows, heads * sizeof(T), positions,
                     [=](int64_t n, const std::byte* row) HWY_ATTR {
                       T* const value = values + n * heads + head;
                       const auto other =
                           hn::LoadU(d, reinterpret_cast<const T*>(row) + head);
                       hn::StoreU(apply(hn::LoadU(d, value), other), d, value);
                     });
      });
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
    case Elementwise::kExp:
      return each([](V x, V) HWY_ATTR { return Math<T>::exponential(x); });
    case Elementwise::kLog:
      return each([](V x, V) HWY_ATTR { return Math<T>::logarithm(x); });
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
    case Elementwise::kWeighedBy:
      return each([&](V x, V y) HWY_ATTR { return Weighed<T>(x, y); });
    case Elementwise::kLeaky:
    case Elementwise::kTimesSlopeAt:
      return each([&](V x, V y) HWY_ATTR {
        return hn::IfThenElse(hn::Gt(y, zero), x, hn::Mul(x, c));
      });
  }
}

template <class T>
void ReduceHeads(const PackedRows& values, const Reduction& reduction,
                 const Sink& out) {
  const bool is_max = reduction.reducer == Reducer::kMax;
  if (is_max && FillsVectors<T>(values.width))
    return ReduceNarrowRows<T, true>(values, reduction, out, nullptr);
  KernelsFor(DTypeOf<T>::kValue).reduce_packed(values, reduction, out, nullptr);
}

// Turns logarithms into weights, and weighs the other buffers by those.
template <class T, class... Others>
HWY_INLINE void Exponentiate(int64_t size, T* weights, Others*... others) {
  const Tag<T> d;
  for (int64_t i = 0; i < size; i += kLanes<T>) {
    const auto weight = Math<T>::exponential(hn::LoadU(d, weights + i));
    hn::StoreU(weight, d, weights + i);
    (hn::StoreU(Weighed<T>(hn::LoadU(d, others + i), weight), d, others + i),
     ...);
  }
}

template <class T>
void Reweigh(const Reweighing& task, Range positions) {
  const int64_t heads = task.heads;
  T* const weights = reinterpret_cast<T*>(task.weights);
  T* const gradients = reinterpret_cast<T*>(task.gradients);
  ForHeads<T>(heads, [&](auto d, int64_t head) HWY_ATTR {
    ForEachRowOf(task.statistics, task.statistics.row_bytes, positions,
                 [=](int64_t n, const std::byte* row) HWY_ATTR {
                   const int64_t at = n * heads + head;
                   const auto part = [&](Statistic which) HWY_ATTR {
                     return hn::LoadU(d, reinterpret_cast<const T*>(row) +
                                             which * heads + head);
                   };
                   hn::StoreU(hn::LoadU(d, weights + at) - part(kMaximum) -
                                  part(kLogOfSum),
                              d, weights + at);
                   if (gradients != nullptr)
                     hn::StoreU(hn::LoadU(d, gradients + at) - part(kMean), d,
                                gradients + at);
                 });
  });
  const int64_t size = (positions.end - positions.begin) * heads;
  gradients == nullptr ? Exponentiate(size, weights)
                       : Exponentiate(size, weights, gradients);
}

template <class T>
void ReweighGat(const Reweighing& task, double negative_slope,
                std::byte* sloped_means, Range positions) {
  const int64_t heads = task.heads;
  T* const weights = reinterpret_cast<T*>(task.weights);
  T* const sloped = reinterpret_cast<T*>(task.gradients);
  T* const means = reinterpret_cast<T*>(sloped_means);
  ForHeads<T>(heads, [&](auto d, int64_t head) HWY_ATTR {
    const auto slope = hn::Set(d, static_cast<T>(negative_slope));
    ForEachRowOf(task.statistics, task.statistics.row_bytes, positions,
                 [=](int64_t n, const std::byte* row) HWY_ATTR {
                   const int64_t at = n * heads + head;
                   const auto part = [&](Statistic which) HWY_ATTR {
                     return hn::LoadU(d, reinterpret_cast<const T*>(row) +
                                             which * heads + head);
                   };
                   const auto z = hn::LoadU(d, weights + at) + part(kOwnScore);
                   const auto slopes =
                       hn::IfThenElse(z > hn::Zero(d), hn::Set(d, 1), slope);
                   hn::StoreU(z * slopes - part(kMaximum) - part(kLogOfSum), d,
                              weights + at);
                   hn::StoreU(slopes, d, sloped + at);
                   hn::StoreU(slopes * part(kMean), d, means + at);
                 });
  });
  Exponentiate((positions.end - positions.begin) * heads, weights, sloped,
               means);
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
bool HasZero(int64_t size, const std::byte* buffer) {
  const Tag<T> d;
  const T* const x = reinterpret_cast<const T*>(buffer);
  const auto zero = hn::Zero(d);
  int64_t i = 0;
  for (; i + kLanes<T> <= size; i += kLanes<T>) {
    if (!hn::AllFalse(d, hn::LoadU(d, x + i) == zero)) return true;
  }
  return !hn::AllFalse(d, hn::And(hn::FirstN(d, size - i),
                                  hn::LoadN(d, x + i, size - i) == zero));
}

template <class T>
int64_t FindNaN(const Sink& out, int64_t width, Range rows) {
  const auto has_nan = [&](auto tile, const std::byte* row) HWY_ATTR {
    Vector<T> x[1];
    tile.LoadAll(row + tile.column * ElementBytes<T>(out.wide), out.wide, x);
    return !hn::AllFalse(Tag<T>(), hn::IsNaN(x[0]));
  };
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const std::byte* const data = out.data + row * out.row_bytes;
    int64_t column = 0;
    for (; column + kLanes<T> <= width; column += kLanes<T>) {
      if (has_nan(Tile<T, 1>{column, kLanes<T>}, data)) return row;
    }
    if (column < width && has_nan(Tile<T, 0>{column, width - column}, data))
      return row;
  }
  return rows.end;
}

template <class T>
constexpr AttentionLoops kLoops{CombineRows<Wide<T>>, TransformBuffer<Wide<T>>,
                                ReduceHeads<Wide<T>>, Reweigh<Wide<T>>,
                                ReweighGat<Wide<T>>,  SumSlopes<T>,
                                HasZero<Wide<T>>,     FindNaN<T>};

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
