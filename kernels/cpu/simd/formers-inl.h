// The formers: one class for each MessageKind, set up for one tile of one run.
// Form computes that tile of the message at a position; AddTo adds it to a sum.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_FORMERS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_FORMERS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_FORMERS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_FORMERS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/message.h"
#include "kernels/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// How many edges ahead to prefetch rows of `bytes`, so that about as many lines
// are in flight as memory allows.
constexpr int64_t PrefetchDistance(int64_t bytes) {
  return bytes <= 2 * kCacheLine   ? kIdsOfPadding
         : bytes <= 4 * kCacheLine ? 16
                                   : 8;
}

HWY_INLINE void PrefetchRow(const std::byte* row, int64_t bytes) {
  const int64_t lines = (bytes + kCacheLine - 1) / kCacheLine;
  EDGEFOLD_UNROLL
  for (int64_t i = 0; i < lines; ++i) __builtin_prefetch(row + i * kCacheLine);
  if (lines > 1) __builtin_prefetch(row + bytes - 1);
}

// Finds one element of a term in the row of each edge.
template <class T>
class Cursor {
 public:
  HWY_INLINE Cursor(const Message& message, int64_t run, size_t index,
                    int64_t column)
      : Cursor(message.terms[index], message.runs.At(run)[index] + column) {}

  HWY_INLINE Cursor(const Term& term, int64_t element)
      : first_(term.data + element * ElementBytes<T>(term.wide)),
        row_bytes_(term.row_bytes),
        rows_(term.rows),
        far_(term.far) {}

  HWY_INLINE const std::byte* At(int64_t position) const {
    return first_ + rows_[position] * row_bytes_;
  }
  HWY_INLINE bool int32_ids() const { return rows_.narrow != nullptr; }
  HWY_INLINE bool far() const { return far_; }

  // Prefetches `bytes` of a later edge's row, which hardware cannot predict.
  HWY_INLINE void Prefetch(int64_t position, int64_t bytes) const {
    if (far_) PrefetchRow(At(position + PrefetchDistance(bytes)), bytes);
  }

 private:
  const std::byte* first_;
  int64_t row_bytes_;
  IndexView rows_;
  bool far_;
};

template <class V, size_t kCount>
HWY_INLINE void Combine(Op op, V (&lhs)[kCount], const V (&rhs)[kCount]) {
  if (op == Op::kMul) {
    EDGEFOLD_UNROLL
    for (size_t v = 0; v < kCount; ++v) lhs[v] = hn::Mul(lhs[v], rhs[v]);
  } else if (op == Op::kAdd) {
    EDGEFOLD_UNROLL
    for (size_t v = 0; v < kCount; ++v) lhs[v] = hn::Add(lhs[v], rhs[v]);
  } else if (op == Op::kSub) {
    EDGEFOLD_UNROLL
    for (size_t v = 0; v < kCount; ++v) lhs[v] = hn::Sub(lhs[v], rhs[v]);
  } else {
    EDGEFOLD_UNROLL
    for (size_t v = 0; v < kCount; ++v) lhs[v] = hn::Div(lhs[v], rhs[v]);
  }
}

template <class Former, class Vectors>
HWY_INLINE void FormAndAdd(const Former& former, int64_t position,
                           Vectors& sum) {
  Vectors message;
  former.Form(position, message);
  Combine(Op::kAdd, sum, message);
}

template <class Tile>
class CopyMessage {
  using T = typename Tile::Element;

 public:
  HWY_INLINE CopyMessage(const Message& message, int64_t run, Tile tile)
      : tile_(tile), x_(message, run, 0, tile.column) {}

  HWY_INLINE void Form(int64_t position, typename Tile::Vectors& out) const {
    x_.Prefetch(position, Tile::kBytes);
    tile_.LoadAll(x_.At(position), false, out);
  }
  HWY_INLINE void AddTo(int64_t position, typename Tile::Vectors& sum) const {
    FormAndAdd(*this, position, sum);
  }
  HWY_INLINE const Cursor<T>& cursor() const { return x_; }

 private:
  Tile tile_;
  Cursor<T> x_;
};

// The first term times the factors that `Factors::Form` gives.
template <class Tile, class Factors>
class ProductMessage {
  using Vectors = typename Tile::Vectors;

 public:
  HWY_INLINE ProductMessage(const Message& message, int64_t run, Tile tile)
      : x_(message, run, tile), factors_(message, run, tile) {}

  HWY_INLINE void Form(int64_t position, Vectors& out) const {
    Vectors factors;
    factors_.Form(position, factors);
    x_.Form(position, out);
    Combine(Op::kMul, out, factors);
  }
  HWY_INLINE void AddTo(int64_t position, Vectors& sum) const {
    Vectors factors;
    Vectors x;
    factors_.Form(position, factors);
    x_.Form(position, x);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      // One accumulator is latency-bound, and Add has less latency than MulAdd.
      sum[v] = Tile::kVectors == 1 ? hn::Add(hn::Mul(x[v], factors[v]), sum[v])
                                   : hn::MulAdd(x[v], factors[v], sum[v]);
    }
  }
  HWY_INLINE const auto& cursor() const { return x_.cursor(); }

 private:
  CopyMessage<Tile> x_;
  Factors factors_;
};

// As Cursor, for a wide term whose rows are in the order of the positions.
template <class T>
class ByPosition {
 public:
  HWY_INLINE ByPosition(const Term& term, int64_t element)
      : step_(term.row_bytes),
        at_zero_(reinterpret_cast<uintptr_t>(term.data) +
                 element * sizeof(Wide<T>) - term.rows.origin * step_) {}

  HWY_INLINE const std::byte* At(int64_t position) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const std::byte*>(at_zero_ + position * step_);
  }

 private:
  int64_t step_;
  uintptr_t at_zero_;  // An integer, as it may point before the array.
};

template <class Tile>
class ScalarFactors {
  using T = typename Tile::Element;

 public:
  HWY_INLINE ScalarFactors(const Message& message, int64_t run, Tile /*tile*/)
      : scalars_(message.terms[1], message.runs.At(run)[1]) {}

  HWY_INLINE void Form(int64_t position, typename Tile::Vectors& out) const {
    Fill(out, Splat<T>(scalars_.At(position), /*wide=*/true));
  }

 private:
  ByPosition<T> scalars_;
};

// Holds a scalar for each of a tile's heads in one vector, and broadcasts each
// to its head's lanes. So narrow heads still fill whole vectors.
template <class Tile>
class HeadLanes {
  using T = typename Tile::Element;
  using Lane = hwy::MakeSigned<Wide<T>>;

 public:
  HWY_INLINE HeadLanes(Tile tile, int64_t head_width)
      : first_head_(tile.column / head_width),
        heads_{0,
               (tile.column + tile.width - 1) / head_width - first_head_ + 1} {
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      Lane head[kLanes<T>];
      ListHeads(tile.column + tile.Start(v) - first_head_ * head_width,
                head_width, head);
      indices_[v] = hn::SetTableIndices(Tag<T>(), head);
    }
  }

  HWY_INLINE int64_t first_head() const { return first_head_; }
  // These two take the address of the first head's scalar, which is wide.
  HWY_INLINE Vector<T> Load(const std::byte* scalars) const {
    return heads_.template Load<Wide<T>>(scalars, 0);
  }
  HWY_INLINE void Store(Vector<T> values, std::byte* scalars) const {
    heads_.template Store<Wide<T>>(values, scalars, 0);
  }
  HWY_INLINE void Spread(Vector<T> scalars, typename Tile::Vectors& out) const {
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v)
      out[v] = hn::TableLookupLanes(scalars, indices_[v]);
  }

 private:
  static HWY_NOINLINE void ListHeads(int64_t column, int64_t head_width,
                                     Lane* heads) {
    int64_t head = column / head_width;
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      if (column + lane == (head + 1) * head_width) ++head;
      heads[lane] = static_cast<Lane>(head);
    }
  }

  int64_t first_head_;
  HWY_NAMESPACE::Tile<T, 0> heads_;
  decltype(hn::SetTableIndices(
      Tag<T>(), static_cast<const Lane*>(nullptr))) indices_[Tile::kVectors];
};

template <class Tile>
class HeadFactors {
  using T = typename Tile::Element;

 public:
  HWY_INLINE HeadFactors(const Message& message, int64_t /*run*/, Tile tile)
      : lanes_(tile, message.head_width),
        scalars_(message.terms[1], lanes_.first_head()) {}

  HWY_INLINE void Form(int64_t position, typename Tile::Vectors& out) const {
    lanes_.Spread(lanes_.Load(scalars_.At(position)), out);
  }

 private:
  HeadLanes<Tile> lanes_;
  ByPosition<T> scalars_;
};

// The most vectors in a tile whose heads' scalars still fit in one vector.
template <class T>
HWY_INLINE int64_t MostVectorsForHeads(int64_t width, int64_t head_width) {
  if (width <= kLanes<T> * head_width) return width;
  return std::max<int64_t>(1, ((kLanes<T> - 1) * head_width + 1) / kLanes<T>);
}

template <class Tile>
using ScaledMessage = ProductMessage<Tile, ScalarFactors<Tile>>;
template <class Tile>
using PerHeadMessage = ProductMessage<Tile, HeadFactors<Tile>>;

template <class Tile>
class PairMessage {
  using T = typename Tile::Element;

 public:
  HWY_INLINE PairMessage(const Message& message, int64_t run, Tile tile)
      : tile_(tile),
        x_(message, run, 0, tile.column),
        y_(message, run, 1, tile.column),
        op_(message.terms[1].op) {}

  HWY_INLINE void Form(int64_t position, typename Tile::Vectors& out) const {
    typename Tile::Vectors y;
    x_.Prefetch(position, Tile::kBytes);
    y_.Prefetch(position, Tile::kBytes);
    tile_.LoadAll(x_.At(position), false, out);
    tile_.LoadAll(y_.At(position), false, y);
    Combine(op_, out, y);
  }
  HWY_INLINE void AddTo(int64_t position, typename Tile::Vectors& sum) const {
    FormAndAdd(*this, position, sum);
  }

 private:
  Tile tile_;
  Cursor<T> x_;
  Cursor<T> y_;
  Op op_;
};

// Calls body(run, tile) to cover a message that keeps its runs.
template <class T, int kMost, class Body>
HWY_INLINE void ForEachRunAndTile(const Message& message, const Body& body) {
  const int64_t most =
      message.kind == MessageKind::kPerHead
          ? std::min<int64_t>(kMost, MostVectorsForHeads<T>(message.width,
                                                            message.head_width))
          : kMost;
  for (int64_t run = 0; run < message.runs.kept(); ++run) {
    ForEachTile<T, kMost>(message.width, most,
                          [&](auto tile) HWY_ATTR { body(run, tile); });
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
