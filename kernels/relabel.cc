#include "kernels/relabel.h"

#include <algorithm>
#include <utility>

namespace edgefold::internal {
namespace {

// Each entry is as large as the graph.
constexpr size_t kMostEntries = 2;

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
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return std::ranges::equal(
        entry.relabelling.values, relabelling.values,
        [&](const NewIds& a, const NewIds& b) { return Equal(graph, a, b); });
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    if (entries_.size() == kMostEntries) entries_.pop_back();
    Topology relabelled = Relabel(context, graph, relabelling);
    entries_.push_front({std::move(relabelling), std::move(relabelled)});
  }
  return entries_.front().relabelled;
}

}  // namespace edgefold::internal
