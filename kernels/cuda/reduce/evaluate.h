// Evaluates a Chain on a GPU: by cuSPARSE if that suits, else by a flat
// kernel or the general one (message.h), chosen from shapes and types alone.
//
// Without cuSPARSE, u_mul_e_sum with float32 x of shape (N, 64) and w of shape
// (E,) is FlatKind::kScaled, with one head of 16 packs. ReduceFlat launches
// WalkRows (device/walk_rows.h) with a ScaledReader and the reducer Sum.

#ifndef EDGEFOLD_KERNELS_CUDA_REDUCE_EVALUATE_H_
#define EDGEFOLD_KERNELS_CUDA_REDUCE_EVALUATE_H_

#include <span>

#include "kernels/cuda/device/queue.h"
#include "kernels/message/chain.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

void Evaluate(const Queue& queue, const Topology& graph, const Chain& chain,
              std::span<const TensorView> inputs,
              std::span<const TensorView> outputs);

void MultiplyOtherMessages(const Queue& queue, const Topology& graph,
                           std::span<const TensorView> inputs,
                           const TensorView& out);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_REDUCE_EVALUATE_H_
