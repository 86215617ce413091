// Where rows are cut. It depends on nothing, so the order of summation is
// fixed.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_LONG_ROWS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_LONG_ROWS_H_

#include <cstdint>

namespace edgefold::internal::cuda {

// A row of up to this many edges is walked by one team; a longer one by a
// block.
inline constexpr int32_t kShortEdges = 128;

// A hub is cut into segments of this many edges, each walked by a block. The
// last segment also takes the remainder.
inline constexpr int32_t kSpanEdges = 1024;
inline constexpr int32_t kHubEdges = 2 * kSpanEdges;

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_LONG_ROWS_H_
