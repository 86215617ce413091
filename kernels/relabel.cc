#include "kernels/relabel.h"

#include <algorithm>
#include <utility>

#include "kernels/fork_safe_mutex.h"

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

Topology Relabel(const Context& context, const Topology& graph,
                 const Relabelling& relabelling) {
  const int64_t edges = graph.Count(Axis::kEdge);
  const auto new_ids = [&](Axis axis) {
    const NewIds& ids = relabelling[axis];
    const IndexArray old = graph.IdsByEdge(context, ids.from);
    return Tabulate(context, edges, ids.count,
                    [&](int64_t edge) { return ids.map[old[edge]]; });
  };
  const bool labelled = relabelling[Axis::kLabel].count > 0;
  const IndexArray src = new_ids(Axis::kSrc);
  const IndexArray dst = new_ids(Axis::kDst);
  const IndexArray label = labelled ? new_ids(Axis::kLabel) : IndexArray();

  return {context,
          {{relabelling[Axis::kSrc].count, relabelling[Axis::kDst].count, edges,
            relabelling[Axis::kLabel].count}},
          src.view(),
          dst.view(),
          label.view()};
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
  lock.unlock();  // Before what was dropped is freed.
  return found;
}

}  // namespace edgefold::internal
