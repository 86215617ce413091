#ifndef EDGEFOLD_KERNELS_TOPOLOGY_GPU_GRAPHS_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_GPU_GRAPHS_H_

#include <cstdint>
#include <optional>

#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// Builds graphs on a GPU, and reads them there. Get it as Gpu<GpuGraphs>().
struct GpuGraphs {
  // Copies the ids as int32, and waits. Returns nullopt if any id is negative
  // or not below `bound`. `mask` is null, or has a byte for each id. Where it
  // is 0, the id is not checked, and its copy is -1.
  std::optional<Array> (*import_ids)(const Context&, const TensorView& ids,
                                     const uint8_t* mask, int64_t bound);
  // values[indices], for contiguous int32 arrays. An index of -1 gives -1.
  Array (*gather)(const Context&, const TensorView& values,
                  const TensorView& indices);
  // Builds every CSR from int32 ids in edge order. It waits.
  GpuImage (*build_image)(const Context&, const PerAxis<int64_t>& counts,
                          const PerAxis<std::optional<Array>>& ids);
  // Both fill `out`, which must be a contiguous int32 or int64 array.
  void (*write_ids_by_edge)(const Context&, const Topology&, Axis,
                            const TensorView& out);
  void (*write_degrees)(const Context&, const Topology&, Axis,
                        const TensorView& out);
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_GPU_GRAPHS_H_
