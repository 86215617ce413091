#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_INTERPRETED_INTERPRET_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_INTERPRETED_INTERPRET_H_

#include "kernels/cuda/device/queue.h"
#include "kernels/message/pass.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

// Runs any pass, one instruction at a time, over batches of items whose slots
// take a bounded amount of memory.
void Interpret(const Queue& queue, const Topology& graph, const Pass& pass,
               const PassArguments& arguments);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_INTERPRETED_INTERPRET_H_
