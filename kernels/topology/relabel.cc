#include "kernels/topology/relabel.h"

#include <algorithm>
#include <utility>

#include "kernels/runtime/fork_safe_mutex.h"
#include "kernels/topology/gpu_graphs.h"

namespace edgefold::internal {
namespace {

bool Equal(const Topology& graph, const NewIds& a, const NewIds& b) {
  const IndexView a_map = a.map.view();
  const IndexView b_map = b.map.view();
  if (a.from != b.from || a.count != b.count) return false;
  if (a_map.is_identity() && b_map.is_identity()) return true;
  const int64_t size = graph.Count(a.from);
  for (int64_t i = 0; i < size; ++i) {
    if (a_map[i] != b_map[i]) return false;
  }
  return true;
}

Topology RelabelOnGpu(const Context& context, const Topology& graph,
                      const Relabelling& relabelling,
                      const PerAxis<int64_t>& counts) {
  GpuImage::Length(counts);  // Throws if ids would overflow int32.
  PerAxis<std::optional<Array>> ids;
  for (const Axis axis : {Axis::kSrc, Axis::kDst, Axis::kLabel}) {
    if (!HasIds(counts, axis)) continue;
    const Axis from = relabelling[axis].from;
    const IndexView map = relabelling[axis].map.view();
    const Array old = graph.IdsByEdgeOnGpu(context, from);
    ids[axis] =
        map.is_identity()
            ? old
            : Gpu<GpuGraphs>().gather(
                  context,
                  UploadIds(context, map, graph.Count(from), graph.device()),
                  old);
  }
  return Topology(Gpu<GpuGraphs>().build_image(context, counts, ids));
}

Topology Relabel(const Context& context, const Topology& graph,
                 const Relabelling& relabelling) {
  const int64_t edges = graph.Count(Axis::kEdge);
  const PerAxis<int64_t> counts{{relabelling[Axis::kSrc].count,
                                 relabelling[Axis::kDst].count, edges,
                                 relabelling[Axis::kLabel].count}};
  if (!graph.device().is_cpu()) {
    return RelabelOnGpu(context, graph, relabelling, counts);
  }
  const auto new_ids = [&](Axis axis) {
    const NewIds& ids = relabelling[axis];
    const IndexArray old = graph.IdsByEdge(context, ids.from);
    return Tabulate(context, edges, ids.count, [&](int64_t edge) {
      return old[edge] < 0 ? -1 : ids.map[old[edge]];
    });
  };
  const bool labelled = relabelling[Axis::kLabel].count > 0;
  const IndexArray src = new_ids(Axis::kSrc);
  const IndexArray dst = new_ids(Axis::kDst);
  const IndexArray label = labelled ? new_ids(Axis::kLabel) : IndexArray();

  return {context, counts, src.view(), dst.view(), label.view()};
}

}  // namespace

Topology RelabelCache::Get(const Context& context, const Topology& graph,
                           Relabelling relabelling) {
  std::unique_lock lock(ForkSafeMutex<RelabelCache>());
  auto entries = entries_;
  lock.unlock();
  const auto matches = [&](const std::shared_ptr<const Entry>& entry) {
    return entry &&
           std::ranges::equal(entry->relabelling.values, relabelling.values,
                              [&](const NewIds& a, const NewIds& b) {
                                return Equal(graph, a, b);
                              });
  };
  if (matches(entries[0])) return entries[0]->relabelled;
  if (!matches(entries[1])) {
    const Topology relabelled = Relabel(context, graph, relabelling);
    entries[1] = std::make_shared<Entry>(std::move(relabelling), relabelled);
  }
  std::swap(entries[0], entries[1]);
  const Topology found = entries[0]->relabelled;
  lock.lock();
  entries_.swap(entries);
  lock.unlock();  // So that the evicted graph is freed outside the lock.
  return found;
}

}  // namespace edgefold::internal
