#include "kernels/topology/gpu_graphs.h"

#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {

bool IsReadableOn(Device gpu, const TensorView& ids) {
  const Device own = DeviceOf(ids);
  return own == gpu || (own.is_cpu() && ids.IsContiguous());
}

std::optional<Topology> BuildOnGpu(const Context& context, Device device,
                                   const PerAxis<int64_t>& counts,
                                   const GpuEdges& edges) {
  std::optional<GpuImage> image =
      Gpu<GpuGraphs>().build_image(context, device, counts, edges);
  if (!image) return std::nullopt;
  return Topology(std::move(*image));
}

GpuImage BuildCheckedOnGpu(const Context& context, Device device,
                           const PerAxis<int64_t>& counts, GpuEdges edges) {
  edges.is_checked = true;
  std::optional<GpuImage> image =
      Gpu<GpuGraphs>().build_image(context, device, counts, edges);
  if (!image)
    Fail("graph must be as edgefold built it, but its array has been changed");
  return std::move(*image);
}

}  // namespace edgefold::internal
