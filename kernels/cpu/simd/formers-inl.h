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
        wide_(term.wide),
        far_(term.far) {}

  HWY_INLINE const std::byte* At(int64_t position) const {
    return first_ + rows_[position] * row_bytes_;
  }
  HWY_INLINE Vector<T> SplatAt(int64_t position) const {
    return Splat<T>(At(position), wide_);
  }
  HWY_INLINE bool int32_ids() const { return rows_.narrow != nullptr; }
  HWY_INLINE bool far() const { return far_; }
  HWY_INLINE bool wide() const { return wide_; }

  // Prefetches `bytes` of a later edge's row, which hardware cannot predict.
  // The distance keeps about as many lines in flight as memory allows.
  HWY_INLINE void Prefetch(int64_t position, int64_t bytes) const {
    if (!far_) return;
    const int64_t lines = (bytes + kCacheLine - 1) / kCacheLine;
    const std::byte* row = At(position + (lines <= 2   ? kIdsOfPadding
                                          : lines <= 4 ? 16
                                                       : 8));
    EDGEFOLD_UNROLL
    for (int64_t i = 0; i < lines; ++i)
      __builtin_prefetch(row + i * kCacheLine);
    if (lines > 1) __builtin_prefetch(row + bytes - 1);
  }

 private:
  const std::byte* first_;
  int64_t row_bytes_;
  IndexView rows_;
  bool wide_;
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

template <class Tile>
class ScalarFactors {
  using T = typename Tile::Element;

 public:
  HWY_INLINE ScalarFactors(const Message& message, int64_t run, Tile /*tile*/)
      : step_(message.terms[1].row_bytes),
        at_zero_(reinterpret_cast<uintptr_t>(message.terms[1].data) +
                 message.runs.At(run)[1] * sizeof(Wide<T>) -
                 message.terms[1].rows.origin * step_) {}

  HWY_INLINE void Form(int64_t position, typename Tile::Vectors& out) const {
    const uintptr_t address = at_zero_ + position * step_;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    Fill(out, hn::Set(Tag<T>(), *reinterpret_cast<const Wide<T>*>(address)));
  }

 private:
  int64_t step_;
  uintptr_t at_zero_;  // An integer, as it may point before the array.
};

// Loads the scalars of all the tile's heads as one vector, and broadcasts each
// to its head's lanes. So narrow heads still fill whole vectors.
template <class Tile>
class HeadFactors {
  using T = typename Tile::Element;
  using Lane = hwy::MakeSigned<Wide<T>>;

 public:
  HWY_INLINE HeadFactors(const Message& message, int64_t /*run*/, Tile tile)
      : scalars_(message.terms[1], tile.column / message.head_width) {
    const int64_t first_head = tile.column / message.head_width;
    const int64_t last_column = tile.column + tile.width - 1;
    heads_ = {0, last_column / message.head_width - first_head + 1};
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      Lane head[kLanes<T>];
      ListHeads(tile.column + tile.Start(v), last_column, first_head,
                message.head_width, head);
      indices_[v] = hn::SetTableIndices(Tag<T>(), head);
    }
  }

  HWY_INLINE void Form(int64_t position, typename Tile::Vectors& out) const {
    Vector<T> scalars[1];
    scalars_.Prefetch(position, 1);
    heads_.LoadAll(scalars_.At(position), scalars_.wide(), scalars);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      out[v] = hn::TableLookupLanes(scalars[0], indices_[v]);
    }
  }

 private:
  static HWY_NOINLINE void ListHeads(int64_t column, int64_t last_column,
                                     int64_t first_head, int64_t head_width,
                                     Lane* heads) {
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      heads[lane] = static_cast<Lane>(
          std::min(column + lane, last_column) / head_width - first_head);
    }
  }

  Cursor<T> scalars_;
  HWY_NAMESPACE::Tile<T, 0> heads_{};
  decltype(hn::SetTableIndices(
      Tag<T>(), static_cast<const Lane*>(nullptr))) indices_[Tile::kVectors];
};

// The most vectors in a tile whose heads' scalars still fit in one vector.
template <class T>
HWY_INLINE int64_t MostVectorsForHeads(const Message& message) {
  if (message.width <= kLanes<T> * message.head_width) return message.width;
  return std::max<int64_t>(
      1, ((kLanes<T> - 1) * message.head_width + 1) / kLanes<T>);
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

// Interprets any message. Its branches are cheap, since they go the same way
// for every edge and each serves a whole tile.
template <class Tile>
class GeneralMessage {
  using T = typename Tile::Element;
  using Vectors = typename Tile::Vectors;

 public:
  static constexpr bool kIsInterpreted = true;

  HWY_INLINE GeneralMessage(const Message& message, int64_t run, Tile tile)
      : tile_(tile),
        begin_(message.terms.data()),
        end_(begin_ + message.terms.size()),
        offsets_(message.runs.At(run)),
        summed_(message.runs.summed()) {}

  HWY_INLINE void Form(int64_t position, Vectors& out) const {
    Fill(out, hn::Set(Tag<T>(), -0.0F));  // Adding to it changes no bit.
    AddTo(position, out);
  }

  HWY_INLINE void AddTo(int64_t position, Vectors& sum) const {
    const int64_t* offset = offsets_;
    for (int64_t i = 0; i < summed_; ++i) {
      Vectors value;
      Read(*begin_, *offset++, position, value);
      for (const Term* term = begin_ + 1; term != end_; ++term) {
        Vectors next;
        Read(*term, *offset++, position, next);
        if (HWY_UNLIKELY(term->zero_absorbs)) AbsorbInfinities(value, next);
        Combine(term->op, value, next);
      }
      Combine(Op::kAdd, sum, value);
    }
  }

 private:
  static HWY_INLINE void AbsorbInfinities(Vectors& a, Vectors& b) {
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      const auto made_nan = hn::AndNot(hn::IsEitherNaN(a[v], b[v]),
                                       hn::IsNaN(hn::Mul(a[v], b[v])));
      a[v] = hn::IfThenZeroElse(made_nan, a[v]);
      b[v] = hn::IfThenZeroElse(made_nan, b[v]);
    }
  }

  HWY_INLINE void Read(const Term& term, int64_t offset, int64_t position,
                       Vectors& out) const {
    if (term.splat) {
      Fill(out, Cursor<T>(term, offset).SplatAt(position));
    } else {
      tile_.LoadAll(Cursor<T>(term, offset + tile_.column).At(position),
                    term.wide, out);
    }
  }

  Tile tile_;
  const Term* begin_;
  const Term* end_;
  const int64_t* offsets_;
  int64_t summed_;
};

// Calls body(run, tile) to cover a message that keeps its runs.
template <class T, int kMost, class Body>
HWY_INLINE void ForEachRunAndTile(const Message& message, const Body& body) {
  const int64_t most =
      message.kind == MessageKind::kPerHead
          ? std::min<int64_t>(kMost, MostVectorsForHeads<T>(message))
          : kMost;
  for (int64_t run = 0; run < message.runs.kept(); ++run) {
    ForEachTile<T, kMost>(message.width, most,
                          [&](auto tile) HWY_ATTR { body(run, tile); });
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
