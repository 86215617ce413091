#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_ROW_GRIDS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_ROW_GRIDS_H_

#include <cstdint>
#include <memory>

#include "kernels/cuda/device/long_rows.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/cuda/device/team_layout.h"
#include "kernels/cuda/device/views.h"

namespace edgefold::internal::cuda {

// The grids of one walk over the rows, and the memory for its hubs' parts.
struct RowGrids {
  RowGrids(const Queue& queue, const Rows& rows, const TeamLayout& layout,
           bool splits_rows, int64_t state_bytes)
      : spans(splits_rows && rows.edges > kShortEdges
                  ? DivideUp(rows.edges, kSpanEdges)
                  : 0),
        walk_blocks(spans + DivideUp(rows.count, layout.teams_per_block())) {
    if (spans == 0 || !rows.has_hubs || rows.edges < kHubEdges) return;
    merge_blocks = DivideUp(spans, layout.teams_per_block());
    partials = queue.Allocate(
        (int64_t{layout.tiles()} * spans << layout.lane_bits) * state_bytes);
  }

  int32_t spans;
  int32_t walk_blocks;
  int32_t merge_blocks = 0;
  std::shared_ptr<void> partials;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_ROW_GRIDS_H_
