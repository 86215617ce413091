// Batcher's bitonic sort, on a row that is held in a few vectors.

// clang-format off
#include "kernels/runtime/simd_targets.h"
#include "kernels/topology/sorting_network.h"
// clang-format on

#include <algorithm>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/topology/sorting_network.cc"
#include <hwy/foreach_target.h>

// This must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<int32_t>;
using Keys = hn::Vec<Tag>;
constexpr int kLanes = hn::MaxLanes(Tag());

// Orders each key against the one kGap away, and goes on to the next stage.
// Runs of kRun keys ascend and descend in turn. Each row has kSize of the
// vectors.
template <int kSize, int kVectors, int kRun = 2, int kGap = 1>
HWY_INLINE void Exchange(Keys (&keys)[kVectors]) {
  const Tag d;
  Keys next[kVectors];
#pragma GCC unroll 16
  for (int v = 0; v < kVectors; ++v) {
    const Keys index = hn::Iota(d, v % kSize * kLanes);
    Keys other = keys[v ^ (kGap / kLanes)];
    if constexpr (kGap < kLanes) {
      const Keys partners = hn::Xor(hn::Iota(d, 0), hn::Set(d, kGap));
      other = hn::TableLookupLanes(other, hn::IndicesFromVec(d, partners));
    }
    const auto takes_larger = hn::Xor(hn::TestBit(index, hn::Set(d, kGap)),
                                      hn::TestBit(index, hn::Set(d, kRun)));
    next[v] = hn::IfThenElse(takes_larger, hn::Max(keys[v], other),
                             hn::Min(keys[v], other));
  }
#pragma GCC unroll 16
  for (int v = 0; v < kVectors; ++v) keys[v] = next[v];
  if constexpr (kGap > 1) {
    Exchange<kSize, kVectors, kRun, kGap / 2>(keys);
  } else if constexpr (kRun < kSize * kLanes) {
    Exchange<kSize, kVectors, 2 * kRun, kRun>(keys);
  }
}

// Rows of up to kSize vectors. Each stage waits for the one before, so the rows
// are collected, and several are sorted at once.
template <int kSize>
class Batch {
 public:
  HWY_INLINE void Add(int64_t begin, int count, int32_t* sources,
                      int32_t* edges) {
    if constexpr (kHasLonger) {
      if (count > kSize * kLanes)
        return longer_.Add(begin, count, sources, edges);
    }
    begins_[filled_] = begin;
    counts_[filled_] = count;
    filled_ += count > 1 ? 1 : 0;
    if (filled_ == kRows) Sort(sources, edges);
  }

  HWY_INLINE void Finish(int32_t* sources, int32_t* edges) {
    if constexpr (kHasLonger) longer_.Finish(sources, edges);
    if (filled_ == 0) return;
    for (int row = 0; row < kRows; ++row) {
      if (row >= filled_) counts_[row] = 0;
    }
    Sort(sources, edges);
  }

 private:
  static constexpr bool kHasLonger =
      int64_t{kSize} * kLanes < kLongestNetworkRow;
  static constexpr int kRows = std::max(HWY_REGISTERS / 4 / kSize, 1);
  static constexpr int kVectors = kRows * kSize;

  HWY_NOINLINE void Sort(int32_t* sources, int32_t* edges) {
    const Tag d;
    int64_t starts[kVectors];
    int lanes[kVectors];
    Keys keys[kVectors];
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      const int skipped = std::min(v % kSize * kLanes, counts_[v / kSize]);
      starts[v] = begins_[v / kSize] + skipped;
      lanes[v] = std::min(counts_[v / kSize] - skipped, kLanes);
      const Keys own = hn::LoadN(d, sources + starts[v], lanes[v]);
      keys[v] = hn::IfThenElse(hn::FirstN(d, lanes[v]),
                               hn::Or(hn::ShiftLeft<kNetworkBits>(own),
                                      hn::Iota(d, v % kSize * kLanes)),
                               hn::Set(d, std::numeric_limits<int32_t>::max()));
    }
    Exchange<kSize>(keys);
    Keys moved[kVectors];
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      const int32_t* const row = edges + begins_[v / kSize];
      const Keys from = hn::IfThenElseZero(
          hn::FirstN(d, lanes[v]),
          hn::And(keys[v], hn::Set(d, kLongestNetworkRow - 1)));
      moved[v] = kSize == 1 ? hn::TableLookupLanes(hn::LoadN(d, row, lanes[v]),
                                                   hn::IndicesFromVec(d, from))
                            : hn::MaskedGatherIndex(hn::FirstN(d, lanes[v]), d,
                                                    row, from);
    }
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) {
      hn::StoreN(hn::ShiftRight<kNetworkBits>(keys[v]), d, sources + starts[v],
                 lanes[v]);
      hn::StoreN(moved[v], d, edges + starts[v], lanes[v]);
    }
    filled_ = 0;
  }

  int filled_ = 0;
  int64_t begins_[kRows] = {};
  int counts_[kRows] = {};
  std::conditional_t<kHasLonger, Batch<2 * kSize>, bool> longer_{};
};

HWY_INLINE bool Ascends(const int32_t* sources, int count) {
  const Tag d;
  auto falls = hn::MaskFalse(d);
  for (int i = 1; i < count; i += kLanes) {
    const int lanes = std::min(count - i, kLanes);
    falls = hn::Or(falls, hn::Gt(hn::LoadN(d, sources + i - 1, lanes),
                                 hn::LoadN(d, sources + i, lanes)));
  }
  return hn::AllFalse(d, falls);
}

bool SortRows(std::span<const int64_t> offsets, int32_t* sources,
              int32_t* edges) {
  bool moved = false;
  Batch<1> batch;
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    const int64_t begin = offsets[row];
    if (offsets[row + 1] - begin > kLongestNetworkRow) continue;
    const auto count = static_cast<int>(offsets[row + 1] - begin);
    // Once one row is out of order, others are likely to be, and a check that
    // cannot be predicted costs more than a short sort.
    if ((!moved || count > kLanes) && Ascends(sources + begin, count)) continue;
    batch.Add(begin, count, sources, edges);
    moved = true;
  }
  batch.Finish(sources, edges);
  return moved;
}

}  // namespace edgefold::internal::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace edgefold::internal {

bool SortShortRows(std::span<const int64_t> offsets, int32_t* sources,
                   int32_t* edges) {
  HWY_EXPORT_T(Table, SortRows);
  return HWY_DYNAMIC_DISPATCH_T(Table)(offsets, sources, edges);
}

}  // namespace edgefold::internal
#endif
