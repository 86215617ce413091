#ifndef EDGEFOLD_KERNELS_CUDA_CUSPARSE_ROUTE_H_
#define EDGEFOLD_KERNELS_CUDA_CUSPARSE_ROUTE_H_

#include <cstdint>
#include <span>

#include "kernels/cuda/device/queue.h"
#include "kernels/message/chain.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

// Runs a weighted sum or a sampled dot on cuSPARSE, if it can, and returns
// whether it did. For one graph, op, width and type, the answer never changes,
// so neither do the bits.
bool TryCusparse(const Queue& queue, const Topology& graph, const Chain& chain,
                 std::span<const TensorView> inputs, const TensorView& out);

// The number of calls that TryCusparse has run on cuSPARSE.
int64_t CusparseCalls();

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_CUSPARSE_ROUTE_H_
