// The one header that a generated source includes. The source defines a Fold,
// which is both the Walk and the Reducer of device/walk_rows.h, and hands it to
// the functions below.

#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_KERNEL_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_KERNEL_H_

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/device/walk_rows.h"
#include "kernels/cuda/fold/generated/call.h"
#include "kernels/cuda/fold/generated/lanes.h"
#include "kernels/cuda/fold/generated/sinks.h"
#include "kernels/cuda/fold/math.h"

namespace edgefold::internal::cuda {

template <class Fold>
__device__ __forceinline__ void FoldRows(const FoldCall& call) {
  const Fold fold{{}, call};
  WalkRows(TeamLayout(Fold::kSlots), call.rows, call.spans, fold, fold,
           static_cast<typename Fold::State*>(call.partials));
}

template <class Fold>
__device__ __forceinline__ void FoldHubs(const FoldCall& call) {
  MergeHubs(TeamLayout(Fold::kSlots), call.rows, call.spans, Fold{{}, call},
            static_cast<const typename Fold::State*>(call.partials));
}

// For a pass whose sinks have no rows. Each team takes `per_team` consecutive
// items, and each block writes its sums as one row.
template <class Fold, bool kHasSinks>
__device__ __forceinline__ void FoldItems(const FoldCall& call) {
  const Fold fold{{}, call};
  const TeamLayout layout(Fold::kSlots);
  const Team team(layout);
  const Rows& rows = call.rows;
  const int32_t end =
      rows.offsets == nullptr ? rows.edges : __ldg(rows.offsets + rows.count);
  const int64_t number =
      int64_t{blockIdx.x} * layout.teams_per_block() + team.number;
  const auto begin =
      static_cast<int32_t>(Min<int64_t>(number * call.per_team, end));
  auto state =
      fold.Take(team, 0, {begin, Min(call.per_team, end - begin)}, fold);
  if constexpr (kHasSinks) {
    MergeTeams(team, fold, state);
    if (team.number == 0)
      fold.Finish(team, static_cast<int32_t>(blockIdx.x), 1, state);
  }
}

// The Reader of ForEachEdge, from two functions.
template <int kDepth, class Finder, class Loader>
struct ReaderOf {
  static constexpr int kUnroll = kDepth;

  __device__ __forceinline__ auto Find(int32_t position) const {
    return find(position);
  }
  template <class Found>
  __device__ __forceinline__ auto Load(const Found& ids) const {
    return load(ids);
  }

  const Finder& find;
  const Loader& load;
};

template <int kUnroll, class Finder, class Loader, class Visit>
__device__ __forceinline__ void ForEachItem(const Team& team, Range range,
                                            const Finder& find,
                                            const Loader& load,
                                            const Visit& visit) {
  ForEachEdge(team, range, ReaderOf<kUnroll, Finder, Loader>{find, load},
              visit);
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_KERNEL_H_
