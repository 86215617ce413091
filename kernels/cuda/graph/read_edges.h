#ifndef EDGEFOLD_KERNELS_CUDA_GRAPH_READ_EDGES_H_
#define EDGEFOLD_KERNELS_CUDA_GRAPH_READ_EDGES_H_

#include <cstdint>

#include "kernels/array.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/topology/gpu_graphs.h"

namespace edgefold::internal::cuda {

// Each edge's id on each axis, as int32. A destination of -1 marks padding,
// whose other ids mean nothing. An axis that has no ids of its own is null.
struct IdsByEdge {
  int32_t* on[4];
};

struct ReadEdges {
  Array memory;
  IdsByEdge ids;
};

// Sets *is_bad, on the GPU, if a value is out of range. Its edge then becomes
// padding, so that later kernels stay in bounds. If `edge_ids` repeats an id,
// the id that it lacks becomes padding. Nothing waits, so arrays on the host
// must live until the stream has been waited for.
ReadEdges Read(const Queue& queue, const PerAxis<int64_t>& counts,
               const GpuEdges& edges, int32_t* is_bad);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_GRAPH_READ_EDGES_H_
