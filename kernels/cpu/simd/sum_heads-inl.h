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

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// How much of a row SumChunks takes at once.
enum class Chunk : uint8_t {
  kVector,  // Whole heads, which fill one vector.
  kSpread,  // Whole heads, which Groups spreads over one vector.
  kHead,    // One head, of any width.
};
inline constexpr int64_t kMostChunks = 64;  // In a row, unless they are kHead.
inline constexpr int64_t kListedEdges = 256;

// Writes where the term's row starts at each position. With that, the loop
// below has no branch on the kind of ids.
HWY_INLINE void ListRows(const Term& term, Range positions,
                         const std::byte** rows) {
  Term near = term;
  near.far = false;
  ForEachRowOf(near, 0, positions,
               [=](int64_t n, const std::byte* row) { rows[n] = row; });
}

// Each chunk gives a vector in which every kGroup adjacent lanes add up to one
// head's sum. SumEach then turns kGroup chunks, of any edges, into one vector.
template <class T, bool kLeaky, int64_t kGroup, Chunk kChunk>
HWY_NOINLINE void SumChunks(const HeadSums& sums, Range positions,
                            Wide<T>* out) {
  const Tag<T> d;
  // Both sums are symmetric, and only the first term is prefetched.
  const Term& first = sums.x.far ? sums.x : sums.y;
  const Term& second = sums.x.far ? sums.y : sums.x;
  const auto* const weight = reinterpret_cast<const Wide<T>*>(sums.weight);
  const auto slope = hn::Set(d, static_cast<Wide<T>>(sums.negative_slope));
  const int64_t row_width = sums.heads * sums.width;
  const int64_t row_bytes = row_width * sizeof(T);
  const int64_t ahead = first.far ? PrefetchDistance(row_bytes) : 0;
  const int64_t chunk =
      kChunk == Chunk::kVector ? kLanes<T> : kLanes<T> / kGroup * sums.width;
  const int64_t before_last =
      kChunk == Chunk::kHead ? (chunk - 1) / kLanes<T> * kLanes<T> : 0;
  const Tile<T, kChunk == Chunk::kVector ? 1 : 0> last{0, chunk - before_last};
  const Groups<T, kGroup> groups(std::min(sums.width, kGroup));

  const std::byte* xs[kListedEdges + kIdsOfPadding];
  const std::byte* ys[kListedEdges];
  Vector<T> batch[2 * kMostChunks];
  Vector<T>* next = batch;
  const auto flush_if_full = [&]() HWY_ATTR {
    if (HWY_LIKELY(next < batch + kMostChunks)) return;
    for (int64_t i = 0; i < kMostChunks; i += kGroup, out += kLanes<T>)
      hn::StoreU(SumEach<T, kGroup>(batch + i), d, out);
    next = std::copy(batch + kMostChunks, next, batch);
  };
  for (auto [begin, end] = positions; begin < end; begin += kListedEdges) {
    const int64_t count = std::min(kListedEdges, end - begin);
    ListRows(first, {begin, begin + count + ahead}, xs);
    ListRows(second, {begin, begin + count}, ys);
    for (int64_t edge = 0; edge < count; ++edge) {
      const std::byte* const x = xs[edge];
      const std::byte* const y = ys[edge];
      const std::byte* const later = xs[edge + ahead];
      __builtin_prefetch(later + row_bytes - 1);
      const auto add = [&](auto tile, int64_t column, Vector<T> sum) HWY_ATTR {
        __builtin_prefetch(later + column * sizeof(T));
        const auto a = tile.template Load<T>(x + column * sizeof(T), 0);
        const auto b = tile.template Load<T>(y + column * sizeof(T), 0);
        if constexpr (kLeaky) {
          const auto z = hn::Add(a, b);
          return hn::MulAdd(
              hn::IfThenElse(hn::Gt(z, hn::Zero(d)), z, hn::Mul(z, slope)),
              tile.template Load<Wide<T>>(
                  reinterpret_cast<const std::byte*>(weight + column), 0),
              sum);
        } else {
          return hn::MulAdd(a, b, sum);
        }
      };
      int64_t column = 0;
      do {
        Vector<T> sum = add(last, column + before_last, hn::Zero(d));
        for (int64_t i = 0; i < before_last; i += kLanes<T>)
          sum = add(Tile<T, 1>(), column + i, sum);
        *next++ = kChunk == Chunk::kSpread && kGroup < kLanes<T>
                      ? groups.Spread(sum)
                      : sum;
        if constexpr (kChunk == Chunk::kHead) flush_if_full();
      } while ((column += chunk) < row_width);
      if constexpr (kChunk != Chunk::kHead) flush_if_full();
    }
  }
  const int64_t left = next - batch;
  for (int64_t i = left; i % kGroup != 0; ++i) batch[i] = hn::Zero(d);
  for (int64_t i = 0; i < left; i += kGroup, out += kLanes<T>) {
    hn::StoreN(SumEach<T, kGroup>(batch + i), d, out,
               std::min(left - i, kGroup) * (kLanes<T> / kGroup));
  }
}

template <class T, bool kLeaky, int64_t kGroup = 1>
auto ChunkKernel(int64_t heads, int64_t width) {
  const int64_t lanes = heads * kGroup;
  if (width <= kGroup && lanes % kLanes<T> == 0 &&
      lanes <= kMostChunks * kLanes<T>) {
    if constexpr (kGroup > 1) {
      if (width < kGroup) return SumChunks<T, kLeaky, kGroup, Chunk::kSpread>;
    }
    return SumChunks<T, kLeaky, kGroup, Chunk::kVector>;
  }
  if constexpr (kGroup < kLanes<T>) {
    return ChunkKernel<T, kLeaky, 2 * kGroup>(heads, width);
  } else {
    return SumChunks<T, kLeaky, kGroup, Chunk::kHead>;
  }
}

template <class T>
void SumHeads(const HeadSums& sums, Range positions, std::byte* buffer) {
  auto* out = reinterpret_cast<Wide<T>*>(buffer);
  if (sums.width > 0) {
    return (sums.weight == nullptr
                ? ChunkKernel<T, false>(sums.heads, sums.width)
                : ChunkKernel<T, true>(sums.heads, sums.width))(sums, positions,
                                                                out);
  }
  std::fill_n(out, (positions.end - positions.begin) * sums.heads, 0);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
