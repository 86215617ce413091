// Reduces edges into rows, with no atomics. In u_mul_e_sum over 64 floats, a
// block has 16 teams (team.h). One team sums a row of 100 edges. A row of 500
// gets a block, whose teams take up to 32 edges each. A row of 2,500 is a hub:
// two blocks take 1,024 and 1,476 edges, and MergeHubs adds their sums. Parts
// always merge in the order of their edges. Teams take the short rows in the
// graph's RowOrder, so that those of a block end at about the same time. A
// kernel supplies:
//
//   Walk::Take(team, row, range, reducer)  the State of some of a row's edges,
//                                          or of none; whole warps call it
//   Reducer::Merge(state, later)           adds the State of later edges
//   Reducer::Finish(team, row, degree, state)   writes the row

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_WALK_ROWS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_WALK_ROWS_H_

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/device/block.h"
#include "kernels/cuda/device/long_rows.h"
#include "kernels/cuda/device/team.h"
#include "kernels/cuda/device/views.h"

namespace edgefold::internal::cuda {

// A row, or one segment of a hub.
struct Segment {
  int32_t row;
  int32_t degree;
  Range range;
};

// Returns the segment of a long row that starts in this window of kShortEdges
// positions, or else an empty range. Such a segment is longer than the window,
// so it holds the window's last position, and no table is needed to find it.
__device__ __forceinline__ Segment SegmentFrom(const Rows& rows,
                                               int32_t window) {
  const int32_t last = (window + 1) * kShortEdges - 1;
  if (last >= __ldg(rows.offsets + rows.count)) return {};
  const int32_t row = __ldg(rows.ids + last);
  const int32_t begin = __ldg(rows.offsets + row);
  const int32_t degree = __ldg(rows.offsets + row + 1) - begin;
  const int32_t final_segment = Max(degree / kSpanEdges, 1) - 1;
  const int32_t segment = Min((last - begin) / kSpanEdges, final_segment);
  const int32_t skipped = segment * kSpanEdges;
  if (degree <= kShortEdges || begin + skipped <= last - kShortEdges) return {};
  return {row,
          degree,
          {begin + skipped,
           segment == final_segment ? degree - skipped : kSpanEdges}};
}

inline constexpr unsigned kLargestRoomyState = 96;  // In bytes.

// Merges the states of the block's teams, in order, into that of its first.
template <class Reducer, class State>
__device__ __forceinline__ void MergeTeams(const Team& team,
                                           const Reducer& reducer,
                                           State& state) {
  // If every thread has room for its state, one barrier a step is enough: each
  // element of `states` is used by one step, and other steps' barriers lie
  // between its read and its next write. Large states take half that room.
  static_assert(kBlock >= 4 * kWarp, "there must be at least two steps");
  constexpr bool kIsLarge = sizeof(State) > kLargestRoomyState;
  __shared__ State states[kIsLarge ? kBlock / 2 : kBlock];
  const int thread = static_cast<int>(threadIdx.x);
  for (int step = team.lanes; step < kBlock; step *= 2) {
    const int place = thread & (2 * step - team.lanes);
    const int pair =
        kIsLarge ? (thread & -2 * step) / 2 + team.lane : thread | step;
    if (place == step) states[pair] = state;
    __syncthreads();
    if (place == 0) reducer.Merge(state, states[pair]);
    if constexpr (kIsLarge) __syncthreads();
  }
}

// Locates a segment's partial result by the span in which it starts. A hub's
// segments start in consecutive spans, and no other hub's start in those.
__device__ __forceinline__ int64_t PartialIndex(const Team& team, int32_t spans,
                                                int32_t span) {
  return (int64_t{team.tile} * spans + span) * team.lanes + team.lane;
}

// A span is kSpanEdges consecutive positions. Each of the first `spans` blocks
// takes the long rows' segments that start in its span; they go first because
// they take longest. Each team of the other blocks takes one short row.
template <class Walk, class Reducer>
__device__ __forceinline__ void WalkRows(const TeamLayout& layout,
                                         const Rows& rows, int32_t spans,
                                         const Walk& walk,
                                         const Reducer& reducer,
                                         typename Reducer::State* partials) {
  constexpr int kWindows = kSpanEdges / kShortEdges;
  const Team team(layout);
  const int teams = kBlock >> layout.lane_bits;
  const auto block = static_cast<int32_t>(blockIdx.x);
  const bool is_span = block < spans;
  unsigned pending = 1;
  if (is_span) {
    const int window = static_cast<int>(threadIdx.x) % kWarp;
    pending = __ballot_sync(
        kWholeWarp,
        window < kWindows &&
            SegmentFrom(rows, block * kWindows + window).range.count > 0);
  }
#pragma unroll 1
  for (; pending != 0; pending &= pending - 1) {
    Segment segment{};
    bool writes = false;
    if (is_span) {
      segment = SegmentFrom(
          rows, block * kWindows + __ffs(static_cast<int>(pending)) - 1);
      const int32_t per_team = DivideUp(segment.range.count, 4 * teams) * 4;
      const int32_t skipped = Min(team.number * per_team, segment.range.count);
      segment.range = {segment.range.begin + skipped,
                       Min(per_team, segment.range.count - skipped)};
      writes = team.number == 0;
    } else {
      const int32_t turn = (block - spans) * teams + team.number;
      if (turn - static_cast<int>(threadIdx.x) % kWarp / team.lanes >=
          rows.count) {
        return;  // The whole warp is past the last row.
      }
      if (turn < rows.count) {
        const int32_t row = IdAt(rows.order, turn);
        const int32_t begin = __ldg(rows.offsets + row);
        const int32_t degree = __ldg(rows.offsets + row + 1) - begin;
        writes = degree <= kShortEdges || spans == 0;
        segment = {row, degree, {begin, writes ? degree : 0}};
      }
    }
    auto state = walk.Take(team, segment.row, segment.range, reducer);
    if constexpr (Reducer::kSplitsRows) {
      if (is_span) MergeTeams(team, reducer, state);
    }
    if (!writes) continue;
    if (is_span && segment.degree >= kHubEdges) {
      partials[PartialIndex(team, spans, block)] = state;
    } else {
      reducer.Finish(team, segment.row, segment.degree, state);
    }
  }
}

// Each team takes the hub, if any, that starts in its span.
template <class Reducer>
__device__ __forceinline__ void MergeHubs(
    const TeamLayout& layout, const Rows& rows, int32_t spans,
    const Reducer& reducer, const typename Reducer::State* partials) {
  const Team team(layout);
  const int32_t span =
      static_cast<int32_t>(blockIdx.x) * (kBlock >> layout.lane_bits) +
      team.number;
  if (span >= spans) return;
  const int32_t last = (span + 1) * kSpanEdges - 1;
  if (last >= __ldg(rows.offsets + rows.count)) return;
  const int32_t row = __ldg(rows.ids + last);
  const int32_t begin = __ldg(rows.offsets + row);
  const int32_t degree = __ldg(rows.offsets + row + 1) - begin;
  if (degree < kHubEdges || begin / kSpanEdges != span) return;
  auto state = partials[PartialIndex(team, spans, span)];
  for (int32_t i = 1; i < degree / kSpanEdges; ++i) {
    reducer.Merge(state, partials[PartialIndex(team, spans, span + i)]);
  }
  reducer.Finish(team, row, degree, state);
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_WALK_ROWS_H_
