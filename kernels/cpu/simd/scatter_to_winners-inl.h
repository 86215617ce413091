// The gradient of copy_u_max and copy_u_min.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_SCATTER_TO_WINNERS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_SCATTER_TO_WINNERS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_SCATTER_TO_WINNERS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_SCATTER_TO_WINNERS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// Adds the lanes that the edge of `rank` won to that edge's sums.
template <class Tile>
HWY_INLINE void AddWonLanes(Tile tile, int64_t rank, const int32_t* ranks,
                            const typename Tile::Element* values,
                            Wide<typename Tile::Element>* sums) {
  using T = typename Tile::Element;
  const hn::RebindToSigned<Tag<T>> d;
  const hn::Rebind<int32_t, Tag<T>> d32;
  const auto stored = hn::LoadN(d32, ranks, tile.width);
  hn::Vec<decltype(d)> winner;
  if constexpr (sizeof(T) == 8) {
    winner = hn::PromoteTo(d, stored);
  } else {
    winner = stored;
  }
  const auto won = hn::RebindMask(
      Tag<T>(), hn::Eq(winner, hn::Set(d, static_cast<int32_t>(rank))));
  auto* sum = reinterpret_cast<std::byte*>(sums);
  const auto value =
      tile.template Load<T>(reinterpret_cast<const std::byte*>(values), 0);
  tile.template Store<Wide<T>>(hn::Add(tile.template Load<Wide<T>>(sum, 0),
                                       hn::IfThenElseZero(won, value)),
                               sum, 0);
}

// A short row goes edge by edge, in vectors. A long one goes element by
// element, so that it costs no more than a short one. Both give the same bits.
template <class T>
void ScatterToWinners(const WinnerScatter& scatter, Range rows, Range columns) {
  constexpr int64_t kLongestShortRow = kLanes<T> * 3 / 2;
  constexpr int64_t kRowsAhead = 8;
  const Sink sink = scatter.sums;
  const int64_t width = columns.end - columns.begin;
  const auto sums_of = [&](int64_t position) {
    return reinterpret_cast<Wide<T>*>(sink.data +
                                      sink.rows[position] * sink.row_bytes);
  };
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t first = scatter.offsets[row];
    const int64_t degree = scatter.offsets[row + 1] - first;
    const int32_t* ranks =
        scatter.winners + row * scatter.winners_stride + columns.begin;
    const T* values =
        reinterpret_cast<const T*>(scatter.values.data +
                                   row * scatter.values.row_bytes) +
        columns.begin;
    // A thread reads only its own columns, which hardware prefetches poorly.
    if (row + kRowsAhead < rows.end) {
      for (int64_t i = 0; i < width; i += kCacheLine / sizeof(int32_t)) {
        __builtin_prefetch(ranks + kRowsAhead * scatter.winners_stride + i);
        __builtin_prefetch(reinterpret_cast<const std::byte*>(values + i) +
                           kRowsAhead * scatter.values.row_bytes);
      }
    }
    if (degree > kLongestShortRow) {
      // Prefetching all the lines first lets their misses overlap.
      for (int64_t i = 0; i < width; ++i) {
        const int64_t rank = static_cast<uint32_t>(ranks[i]);
        if (rank < degree) __builtin_prefetch(sums_of(first + rank) + i);
      }
      for (int64_t i = 0; i < width; ++i) {
        const int64_t rank = static_cast<uint32_t>(ranks[i]);
        if (rank < degree)
          sums_of(first + rank)[i] += Convert<Wide<T>>(values[i]);
      }
      continue;
    }
    for (int64_t rank = 0; rank < degree; ++rank) {
      Wide<T>* sums = sums_of(first + rank);
      const Wide<T>* later = sums_of(first + rank + kIdsOfPadding);
      int64_t i = 0;
      for (; i + kLanes<T> <= width; i += kLanes<T>) {
        __builtin_prefetch(later + i);
        AddWonLanes(Tile<T, 1>{0, kLanes<T>}, rank, ranks + i, values + i,
                    sums + i);
      }
      if (i == width) continue;
      __builtin_prefetch(later + width - 1);
      AddWonLanes(Tile<T, 0>{0, width - i}, rank, ranks + i, values + i,
                  sums + i);
    }
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
