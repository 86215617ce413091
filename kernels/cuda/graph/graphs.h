// Builds graphs on the GPU, and reads them there.

#ifndef EDGEFOLD_KERNELS_CUDA_GRAPH_GRAPHS_H_
#define EDGEFOLD_KERNELS_CUDA_GRAPH_GRAPHS_H_

#include <cstdint>
#include <optional>

#include "kernels/array.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/topology/gpu_graphs.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

// GpuGraphs describes these three.
std::optional<GpuImage> BuildImage(const Queue& queue,
                                   const PerAxis<int64_t>& counts,
                                   const GpuEdges& edges);
void WriteIdsByEdge(const Queue& queue, const Topology& graph, Axis axis,
                    const TensorView& out);
void WriteDegrees(const Queue& queue, const Topology& graph, Axis axis,
                  const TensorView& out);

// 1 / each destination's degree, or 1 if it has no edges.
Array InverseDegrees(const Queue& queue, const Topology& graph, DType wide);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_GRAPH_GRAPHS_H_
