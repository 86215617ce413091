#ifndef EDGEFOLD_KERNELS_CUDA_REDUCE_EVALUATE_H_
#define EDGEFOLD_KERNELS_CUDA_REDUCE_EVALUATE_H_

#include <span>

#include "kernels/cuda/device/queue.h"
#include "kernels/message/formula.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

void Evaluate(const Queue& queue, const Topology& graph, const Formula& formula,
              std::span<const TensorView> inputs,
              std::span<const TensorView> outputs);

void MultiplyOtherMessages(const Queue& queue, const Topology& graph,
                           std::span<const TensorView> inputs,
                           const TensorView& out);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_REDUCE_EVALUATE_H_
