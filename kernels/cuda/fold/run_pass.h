#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_RUN_PASS_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_RUN_PASS_H_

#include "kernels/cuda/device/queue.h"
#include "kernels/message/pass.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

// DeviceKernels describes it. The pass runs as generated kernels if it can, and
// is interpreted otherwise.
void RunPass(const Queue& queue, const Topology& graph, const Pass& pass,
             const PassArguments& arguments);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_RUN_PASS_H_
