// The lengths at which rows are cut. Constants keep the summation order fixed.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_LONG_ROWS_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_LONG_ROWS_H_

#include <cstdint>

namespace edgefold::internal::cuda {

// One team walks a row of up to this many edges; a block walks a longer one.
inline constexpr int32_t kShortEdges = 128;

// A hub is a row of kHubEdges or more. It is cut into segments of kSpanEdges,
// each walked by a block. The last segment also takes the remainder.
inline constexpr int32_t kSpanEdges = 1024;
inline constexpr int32_t kHubEdges = 2 * kSpanEdges;

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_LONG_ROWS_H_
