#include "kernels/topology/relabel.h"

#include <algorithm>
#include <utility>
#include <vector>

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
  std::vector<Array> old_ids;
  GpuEdges edges;
  for (const Axis axis : {Axis::kSrc, Axis::kDst, Axis::kLabel}) {
    if (!HasIds(counts, axis)) continue;
    const Axis from = relabelling[axis].from;
    const IndexView map = relabelling[axis].map.view();
    GpuEdges::End& end = edges.ends[axis];
    end.ids = old_ids.emplace_back(graph.IdsByEdgeOnGpu(context, from));
    if (!map.is_identity()) end.map = ViewOfIds(map, graph.Count(from));
  }
  return Topology(BuildCheckedOnGpu(context, graph.device(), counts, edges));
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
    Topology relabelled = Relabel(context, graph, relabelling);
    if (!graph.device().is_cpu() && !relabelled.gpu_image().outlives_call())
      return relabelled;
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
