// A sum over each head of an edge: the gradient of per-head weights, and the
// scores of dot and GATv2 attention.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_SUM_HEADS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_SUM_HEADS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_SUM_HEADS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_SUM_HEADS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/dot_edges-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// Cuts a row into chunks: single heads, or vectors of whole heads. Each chunk
// gives a vector in which every kGroup adjacent lanes add up to one head's sum.
// SumEach then turns kGroup chunks, of any edges, into one vector of sums.
template <class T, bool kLeaky, int64_t kGroup>
HWY_NOINLINE void SumChunks(const HeadSums& sums, Range positions,
                            Wide<T>* out) {
  const Tag<T> d;
  const Cursor<T> xs(sums.x, 0);
  const Cursor<T> ys(sums.y, 0);
  const std::byte* const weight = sums.weight;
  const auto slope = hn::Set(d, static_cast<Wide<T>>(sums.negative_slope));
  const int64_t row_width = sums.heads * sums.width;
  const int64_t chunk = kGroup == kLanes<T> ? sums.width : kLanes<T>;
  const int64_t tail = chunk % kLanes<T>;
  const int64_t size = (positions.end - positions.begin) * sums.heads;
  Wide<T>* const end = out + size;

  Vector<T> batch[kGroup];
  Fill(batch, hn::Zero(d));
  int64_t filled = 0;
  for (int64_t position = positions.begin; position < positions.end;
       ++position) {
    xs.Prefetch(position, row_width * sizeof(T));
    ys.Prefetch(position, row_width * sizeof(T));
    const std::byte* x = xs.At(position);
    const std::byte* y = ys.At(position);
    const auto add = [&](auto tile, int64_t column, Vector<T> sum) HWY_ATTR {
      const auto a = tile.template Load<T>(x + column * sizeof(T), 0);
      const auto b = tile.template Load<T>(y + column * sizeof(T), 0);
      if constexpr (kLeaky) {
        const auto z = hn::Add(a, b);
        return hn::MulAdd(
            hn::IfThenElse(hn::Gt(z, hn::Zero(d)), z, hn::Mul(z, slope)),
            tile.template Load<Wide<T>>(weight + column * sizeof(Wide<T>), 0),
            sum);
      } else {
        return hn::MulAdd(a, b, sum);
      }
    };
    for (int64_t first = 0; first < row_width; first += chunk) {
      Vector<T> sum = hn::Zero(d);
      int64_t column = first;
      for (; column + kLanes<T> <= first + chunk; column += kLanes<T>) {
        sum = add(Tile<T, 1>(), column, sum);
      }
      if (tail != 0) sum = add(Tile<T, 0>{0, tail}, column, sum);
      batch[filled] = sum;
      if (++filled < kGroup) continue;
      hn::StoreU(SumEach<T, kGroup>(batch), d, out);
      out += kLanes<T>;
      filled = 0;
    }
  }
  if (filled > 0) hn::StoreN(SumEach<T, kGroup>(batch), d, out, end - out);
}

template <class T, int64_t kGroup = 1>
void SumHeadsInGroups(const HeadSums& sums, Range positions, Wide<T>* out) {
  if constexpr (kGroup < kLanes<T>) {
    if (sums.width != kGroup || sums.heads * kGroup % kLanes<T> != 0) {
      return SumHeadsInGroups<T, 2 * kGroup>(sums, positions, out);
    }
  }
  (sums.weight == nullptr ? SumChunks<T, false, kGroup>
                          : SumChunks<T, true, kGroup>)(sums, positions, out);
}

template <class T>
void SumHeads(const HeadSums& sums, Range positions, std::byte* buffer) {
  auto* out = reinterpret_cast<Wide<T>*>(buffer);
  if (sums.width > 0) return SumHeadsInGroups<T>(sums, positions, out);
  std::fill_n(out, (positions.end - positions.begin) * sums.heads, 0);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
