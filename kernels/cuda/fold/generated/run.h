#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_RUN_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_RUN_H_

#include "kernels/cuda/device/queue.h"
#include "kernels/message/pass.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

// Runs a pass as generated kernels, if it can, and returns whether it did.
bool TryGenerated(const Queue& queue, const Topology& graph, const Pass& pass,
                  const PassArguments& arguments);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_RUN_H_
