// The gradient of copy_u_sum and copy_u_mean on a small graph whose sources
// have few edges each, as in a minibatch. It needs no CSR by source.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_PUSH_ROWS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_PUSH_ROWS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_PUSH_ROWS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_PUSH_ROWS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/formers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class Tile>
HWY_NOINLINE void PushTile(const Term& given, const Reduction& reduction,
                           const Sink sums, const Tile tile) {
  using T = typename Tile::Element;
  const Term values = given;
  const std::span<const int64_t> offsets = reduction.offsets;
  const bool mean = reduction.reducer == Reducer::kMean;
  const int64_t skipped = tile.column * sizeof(T);
  for (int64_t row = 0; row + 1 < std::ssize(offsets); ++row) {
    const int64_t begin = offsets[row];
    const int64_t end = offsets[row + 1];
    typename Tile::Vectors value;
    tile.LoadAll(values.data + row * values.row_bytes + skipped, false, value);
    typename Tile::Vectors other;
    if (mean) {
      Fill(other, hn::Set(Tag<T>(), static_cast<T>(end - begin)));
      Combine(Op::kDiv, value, other);
    }
    for (int64_t position = begin; position < end; ++position) {
      std::byte* sum =
          sums.data + sums.rows[position] * sums.row_bytes + skipped;
      tile.LoadAll(sum, false, other);
      Combine(Op::kAdd, other, value);
      tile.StoreAll(other, sum, false);
    }
  }
}

// ForEachTile is not used, since its tiles may overlap, and would add twice.
template <class T>
void PushRows(const Term& values, int64_t width, const Reduction& reduction,
              const Sink& sums) {
  constexpr int64_t kStep = kLanes<T>;
  for (int64_t column = 0; column < width; column += 4 * kStep) {
    const int64_t covered = std::min(4 * kStep, width - column);
    if (covered < kStep) {
      PushTile(values, reduction, sums, Tile<T, 0>{column, covered});
    } else if (covered == kStep) {
      PushTile(values, reduction, sums, Tile<T, 1>{column, covered});
    } else if (covered <= 2 * kStep) {
      PushTile(values, reduction, sums, Tile<T, 2>{column, covered});
    } else if (covered <= 3 * kStep) {
      PushTile(values, reduction, sums, Tile<T, 3>{column, covered});
    } else {
      PushTile(values, reduction, sums, Tile<T, 4>{column, covered});
    }
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
