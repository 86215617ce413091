// Loops over a buffer of one value for each edge and head.

// Highway includes this file once for each target.
#if defined(EDGEFOLD_KERNELS_CPU_ATTENTION_BUFFERS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_ATTENTION_BUFFERS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_ATTENTION_BUFFERS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_ATTENTION_BUFFERS_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/cpu/attention/loops.h"
#include "kernels/cpu/simd/messages-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// x[i] = apply(x[i], y[i]).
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

// Takes the heads from `head` on, in vectors of kSize and then of each smaller
// size. They fit exactly, as a masked store would stall the next edge's load.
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
    case Elementwise::kExp:  // Highway's gives 0 for NaN.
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

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
