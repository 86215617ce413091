// Launches the walk of walk_rows.h.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_REDUCE_ROWS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_REDUCE_ROWS_H_

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/row_grids.h"
#include "kernels/cuda/device/walk_rows.h"

namespace edgefold::internal::cuda {

// A walk that is a few registers short of one more block may ask for it here.
template <class Walk>
inline constexpr int kResidentBlocksOf = kResidentBlocks;

template <class Walk, class Reducer>
__global__ void __launch_bounds__(kBlock, kResidentBlocksOf<Walk>)
    WalkRowsKernel(const __grid_constant__ TeamLayout layout,
                   const __grid_constant__ Rows rows, int32_t spans,
                   const __grid_constant__ Walk walk,
                   const __grid_constant__ Reducer reducer,
                   typename Reducer::State* partials) {
  WalkRows(layout, rows, spans, walk, reducer, partials);
}

template <class Reducer>
__global__ void __launch_bounds__(kBlock)
    MergeHubsKernel(const __grid_constant__ TeamLayout layout,
                    const __grid_constant__ Rows rows, int32_t spans,
                    const __grid_constant__ Reducer reducer,
                    const typename Reducer::State* partials) {
  MergeHubs(layout, rows, spans, reducer, partials);
}

template <class Walk, class Reducer>
void ReduceRows(const Queue& queue, const Rows& rows, const TeamLayout& layout,
                const Walk& walk, const Reducer& reducer) {
  using State = typename Reducer::State;
  if (rows.count == 0) return;
  const RowGrids grids(queue, rows, layout, Reducer::kSplitsRows,
                       sizeof(State));
  auto* partials = static_cast<State*>(grids.partials.get());
  LaunchTiles(queue, WalkRowsKernel<Walk, Reducer>, grids.walk_blocks, layout,
              rows, grids.spans, walk, reducer, partials);
  if constexpr (Reducer::kSplitsRows) {
    LaunchTiles(queue, MergeHubsKernel<Reducer>, grids.merge_blocks, layout,
                rows, grids.spans, reducer, partials);
  }
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_REDUCE_ROWS_H_
