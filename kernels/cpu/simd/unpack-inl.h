// The loops that take packed messages (packed.h) to an output.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_UNPACK_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_UNPACK_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_UNPACK_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_UNPACK_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/packed.h"
#include "kernels/cpu/simd/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// A former (formers-inl.h) that reads a packed buffer.
template <class Tile>
class PackedFormer {
  using T = typename Tile::Element;

 public:
  HWY_INLINE PackedFormer(const PackedRows& rows, Tile tile)
      : tile_(tile),
        first_(reinterpret_cast<const Wide<T>*>(rows.data) + tile.column),
        width_(rows.width),
        begin_(rows.positions.begin) {}

  // Lanes past a narrow row hold other rows, and are never stored.
  HWY_INLINE void Form(int64_t position, typename Tile::Vectors& out) const {
    const Wide<T>* row = first_ + (position - begin_) * width_;
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v)
      out[v] = hn::LoadU(Tag<T>(), row + tile_.Start(v));
  }
  HWY_INLINE void AddTo(int64_t position, typename Tile::Vectors& sum) const {
    FormAndAdd(*this, position, sum);
  }

 private:
  Tile tile_;
  const Wide<T>* first_;
  int64_t width_;
  int64_t begin_;
};

// A row that goes on past the buffer leaves its state in `carry`, from which
// the next call takes it up.
template <class State, class Tile>
HWY_NOINLINE void ReducePackedTile(const PackedRows& packed,
                                   const Reduction& reduction, const Sink sink,
                                   const Tile tile, std::byte* carry) {
  const PackedFormer<Tile> former(packed, tile);
  const auto [first, last] = packed.positions;
  const bool mean = reduction.reducer == Reducer::kMean;
  const int64_t width = packed.width;
  const std::span<const int64_t> offsets = reduction.offsets;
  for (int64_t row = 0; row + 1 < std::ssize(offsets); ++row) {
    const int64_t begin = offsets[row];
    const int64_t end = offsets[row + 1];
    State state;
    if (HWY_UNLIKELY(begin < first))
      hwy::CopyBytes<sizeof(State)>(carry, &state);
    TakeAll(state, former, std::max(begin, first), std::min(end, last));
    if (HWY_UNLIKELY(end > last))
      return hwy::CopyBytes<sizeof(State)>(&state, carry);
    state.Finish(end - begin, mean);
    StoreState(state, tile, sink.FromRow(row, width), tile.column);
  }
}

template <class T, template <class> class State>
void ReducePackedWith(const PackedRows& packed, const Reduction& reduction,
                      const Sink& sink, std::byte* carry) {
  ForEachTile<T, 4>(packed.width, 4, [&]<class Tile>(Tile tile) HWY_ATTR {
    static_assert(sizeof(State<Tile>) <= 3 * sizeof(typename Tile::Vectors));
    ReducePackedTile<State<Tile>>(packed, reduction, sink, tile, carry);
    if (carry != nullptr) carry += sizeof(State<Tile>);
  });
}

// Whether rows of `width` divide a vector.
template <class T>
constexpr bool FillsVectors(int64_t width) {
  return width < kLanes<T> && kLanes<T> % width == 0;
}

// A sum or a max, if FillsVectors. Each vector holds several edges of one row,
// and most rows fit in four, so there is no loop whose end is mispredicted. The
// max is -inf for an empty row, and may ignore a NaN.
template <class T, bool kMax = false>
void ReduceNarrowRows(const PackedRows& packed, const Reduction& reduction,
                      const Sink& given, std::byte* carry) {
  constexpr int64_t kStep = 4 * kLanes<T>;
  using V = Vector<T>;
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> di;
  const auto merge = [](V a, V b) HWY_ATTR {
    return kMax ? hn::Max(a, b) : hn::Add(a, b);
  };
  const V nothing = kMax ? hn::Neg(hn::Inf(d)) : hn::Zero(d);
  const Sink sink = given;
  const auto [first, last] = packed.positions;
  const int64_t width = packed.width;
  auto* const carried = reinterpret_cast<Wide<T>*>(carry);
  const bool mean = reduction.reducer == Reducer::kMean;
  const std::span<const int64_t> offsets = reduction.offsets;
  for (int64_t row = 0; row + 1 < std::ssize(offsets); ++row) {
    const int64_t begin = offsets[row];
    const int64_t end = offsets[row + 1];
    const auto* values = reinterpret_cast<const Wide<T>*>(packed.data) +
                         (std::max(begin, first) - first) * width;
    int64_t left = (std::min(end, last) - std::max(begin, first)) * width;
    V totals[4];
    Fill(totals, nothing);
    for (; left > kStep; left -= kStep, values += kStep) {
      EDGEFOLD_UNROLL
      for (int v = 0; v < 4; ++v)
        totals[v] = merge(totals[v], hn::LoadU(d, values + v * kLanes<T>));
    }
    const auto count = hn::Set(di, static_cast<int32_t>(left));
    EDGEFOLD_UNROLL
    for (int v = 0; v < 4; ++v) {
      const auto is_own = hn::Lt(hn::Iota(di, v * kLanes<T>), count);
      totals[v] = hn::IfThenElse(
          hn::RebindMask(d, is_own),
          merge(totals[v], hn::LoadU(d, values + v * kLanes<T>)), totals[v]);
    }
    V total = merge(merge(totals[0], totals[1]), merge(totals[2], totals[3]));
    EDGEFOLD_UNROLL
    for (int gap = kLanes<T> / 2; gap > 0; gap /= 2) {
      if (gap < width) break;
      const auto partners = hn::Xor(hn::Iota(di, 0), hn::Set(di, gap));
      total = merge(
          total, hn::TableLookupLanes(total, hn::IndicesFromVec(d, partners)));
    }
    if (HWY_UNLIKELY(begin < first))
      total = merge(hn::LoadU(d, carried), total);
    if (HWY_UNLIKELY(end > last)) return hn::StoreU(total, d, carried);
    V result[] = {total};
    if (mean) {
      const auto degree =
          static_cast<Wide<T>>(std::max<int64_t>(end - begin, 1));
      result[0] = hn::Div(total, hn::Set(d, degree));
    }
    Tile<T, 0>{0, width}.StoreAll(result, sink.data + row * sink.row_bytes,
                                  sink.wide);
  }
}

template <class T, bool kMax>
auto PackedExtremeKernel(bool winners) {
  return winners ? ReducePackedWith<T, Extremes<kMax, true>::template Any>
                 : ReducePackedWith<T, Extremes<kMax, false>::template Any>;
}

template <class T>
void ReducePacked(const PackedRows& packed, const Reduction& reduction,
                  const Sink& sink, std::byte* carry) {
  const bool winners = sink.winners != nullptr;
  const Reducer reducer = reduction.reducer;
  const auto kernel =
      reducer == Reducer::kMax        ? PackedExtremeKernel<T, true>(winners)
      : reducer == Reducer::kMin      ? PackedExtremeKernel<T, false>(winners)
      : reducer == Reducer::kProd     ? ReducePackedWith<T, Prod>
      : FillsVectors<T>(packed.width) ? ReduceNarrowRows<T>
                                      : ReducePackedWith<T, Sum>;
  kernel(packed, reduction, sink, carry);
}

// Uses the widest vectors that fit in a row, which avoids masked stores. The
// last overlaps the one before.
template <class Stored, class Real, int64_t kWidth = kLanes<Real>>
void StoreRowsAs(const PackedRows& packed, const Sink& given) {
  if constexpr (kWidth > 1) {
    if (packed.width < kWidth)
      return StoreRowsAs<Stored, Real, kWidth / 2>(packed, given);
  }
  const hn::CappedTag<Real, kWidth> d;
  const hn::Rebind<Stored, decltype(d)> stored;
  const auto copy = [=](const Real* from, Stored* to) HWY_ATTR {
    if constexpr (std::is_same_v<Stored, Real>) {
      hn::StoreU(hn::LoadU(d, from), d, to);
    } else {
      hn::StoreU(hn::DemoteTo(stored, hn::LoadU(d, from)), stored, to);
    }
  };
  const Sink sink = given;
  const auto [begin, end] = packed.positions;
  const int64_t last = packed.width - kWidth;
  const auto* from = reinterpret_cast<const Real*>(packed.data);
  for (int64_t position = begin; position < end; ++position) {
    auto* to = reinterpret_cast<Stored*>(sink.data +
                                         sink.rows[position] * sink.row_bytes);
    for (int64_t i = 0; i < last; i += kWidth) copy(from + i, to + i);
    copy(from + last, to + last);
    from += last + kWidth;
  }
}

template <class T>
void StorePacked(const PackedRows& packed, const Sink& sink) {
  const auto store =
      sink.wide ? StoreRowsAs<Wide<T>, Wide<T>> : StoreRowsAs<T, Wide<T>>;
  const auto [begin, end] = packed.positions;
  if (!sink.rows.is_identity() ||
      sink.row_bytes != packed.width * ElementBytes<T>(sink.wide))
    return store(packed, sink);
  // Consecutive rows are one long row.
  store({packed.data, packed.width * (end - begin), {begin, begin + 1}}, sink);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
