// ImportMaskedIds is in indices.cc, with ImportIds.

#include "kernels/topology/padding.h"

#include <cstdint>

namespace edgefold::internal {

bool MayHavePadding(const Topology& graph) {
  if (!graph.device().is_cpu()) return graph.gpu_image().facts().has_padding;
  // Grouping by kEdge returns the existing CSR, so it needs no threads.
  return graph.GroupedBy(Context(1), Axis::kEdge).num_edges() <
         graph.Count(Axis::kEdge);
}

EdgeMask MaskOf(const Context& context, const Topology& graph) {
  if (!MayHavePadding(graph)) return std::nullopt;
  const IndexArray ids = graph.IdsByEdge(context, Axis::kEdge);
  Array mask = Array::Empty({graph.Count(Axis::kEdge)}, DTypeOf<bool>::kValue);
  for (int64_t edge = 0; edge < mask.size(); ++edge) {
    mask.data<bool>()[edge] = ids[edge] >= 0;
  }
  return mask;
}

}  // namespace edgefold::internal
