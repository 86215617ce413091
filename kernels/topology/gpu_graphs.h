#ifndef EDGEFOLD_KERNELS_TOPOLOGY_GPU_GRAPHS_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_GPU_GRAPHS_H_

#include <cstdint>
#include <optional>

#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// What a graph on a GPU is built from. Each array is 1-D, and is on that GPU or
// else contiguous on the host. Position p of the arrays describes one edge.
struct GpuEdges {
  // An edge's id on one axis is map[ids[p]], or ids[p] if there is no map, or 0
  // if there is neither. A map is trusted, and -1 in it makes padding.
  struct End {
    std::optional<TensorView> ids = {};
    std::optional<TensorView> map = {};
  };
  // Gives the ids on `axis` by runs of positions: as the offsets of a CSR, or
  // as each run's length.
  struct Runs {
    Axis axis;
    TensorView values;
    bool are_lengths;
  };

  PerAxis<End> ends = {};
  std::optional<Runs> runs = {};
  std::optional<TensorView> mask = {};      // False makes padding.
  std::optional<TensorView> edge_ids = {};  // Without them, edge p is at p.
  // This many more edges, beyond the arrays, go from node i to itself.
  int64_t loops = 0;
  // The ids are the library's own, in which -1 is padding and not an error.
  bool is_checked = false;
  // The edges are known to be in order of destination and source, padding last.
  bool is_sorted = false;
};

// Whether `ids` may be one of those arrays.
bool IsReadableOn(Device gpu, const TensorView& ids);

// Returns nothing if `edges` has an id or a run that is out of range. The
// caller can then read them on the host, to say which.
std::optional<Topology> BuildOnGpu(const Context& context, Device device,
                                   const PerAxis<int64_t>& counts,
                                   const GpuEdges& edges);
// For edges that are the library's own.
GpuImage BuildCheckedOnGpu(const Context& context, Device device,
                           const PerAxis<int64_t>& counts, GpuEdges edges);

// Builds graphs on a GPU, and reads them there. Get it as Gpu<GpuGraphs>().
struct GpuGraphs {
  // As BuildOnGpu. It waits once, when the graph is ready for every stream.
  std::optional<GpuImage> (*build_image)(const Context&, Device,
                                         const PerAxis<int64_t>& counts,
                                         const GpuEdges&);
  // Both fill `out`, which must be a contiguous int32 or int64 array.
  void (*write_ids_by_edge)(const Context&, const Topology&, Axis,
                            const TensorView& out);
  void (*write_degrees)(const Context&, const Topology&, Axis,
                        const TensorView& out);
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_GPU_GRAPHS_H_
