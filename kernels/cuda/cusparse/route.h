#ifndef EDGEFOLD_KERNELS_CUDA_CUSPARSE_ROUTE_H_
#define EDGEFOLD_KERNELS_CUDA_CUSPARSE_ROUTE_H_

#include <span>

#include "kernels/cuda/device/queue.h"
#include "kernels/message/chain.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

// Runs a weighted sum or a sampled dot on cuSPARSE, if it may and can, and
// returns whether it did. For one graph, op, width and type, the answer never
// changes, so neither do the bits.
bool TryCusparse(const Queue& queue, const Topology& graph, const Chain& chain,
                 std::span<const TensorView> inputs, const TensorView& out);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_CUSPARSE_ROUTE_H_
