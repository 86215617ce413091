#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_LAUNCH_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_LAUNCH_H_

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/device/block.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/cuda/device/team_layout.h"

namespace edgefold::internal::cuda {

// `kernel` is a __global__ function, or the cudaKernel_t of a generated one.
template <class Kernel, class... Arguments>
void Launch(const Queue& queue, Kernel kernel, dim3 grid,
            Arguments... arguments) {
  if (queue.is_rehearsal()) return;
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = dim3(kBlock);
  config.stream = queue.stream();
  Check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

// Launches kernel(layout, arguments...) with `blocks` blocks for every tile.
template <class Kernel, class... Arguments>
void LaunchTiles(const Queue& queue, Kernel kernel, int64_t blocks,
                 TeamLayout layout, const Arguments&... arguments) {
  if (blocks == 0) return;
  for (; layout.first_tile < layout.tiles(); layout.first_tile += kMostTiles) {
    const int32_t tiles = Min(layout.tiles() - layout.first_tile, kMostTiles);
    Launch(queue, kernel,
           dim3(static_cast<unsigned>(blocks), static_cast<unsigned>(tiles)),
           layout, arguments...);
  }
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_LAUNCH_H_
