#include "kernels/topology.h"

#include <array>
#include <utility>

#include "kernels/errors.h"
#include "kernels/lazy.h"
#include "kernels/relabel.h"

namespace edgefold::internal {

struct Topology::Shared {
  Shared(const Context& context, const PerAxis<int64_t>& counts, IndexView src,
         IndexView dst, IndexView label)
      : image(counts), by_dst(context, image, src, dst, label) {}
  explicit Shared(GraphImage filled)
      : image(std::move(filled)), by_dst(image) {}

  GraphImage image;
  Csr by_dst;
  PerAxis<Lazy<Csr>> regrouped;
  mutable std::array<RelabelCache, 2> relabelled;  // Unreversed, and reversed.
};

Topology::Topology(const Context& context, const PerAxis<int64_t>& counts,
                   IndexView src, IndexView dst, IndexView label)
    : shared_(std::make_shared<Shared>(context, counts, src, dst, label)) {}

Topology::Topology(GraphImage image)
    : shared_(std::make_shared<Shared>(std::move(image))) {}

const GraphImage& Topology::image() const { return shared_->image; }

std::optional<Topology> Topology::Lock(const Weak& weak) {
  Topology graph;
  graph.shared_ = weak.lock();
  return graph.shared_ ? std::optional(graph) : std::nullopt;
}

RelabelCache& Topology::relabel_cache() const {
  return shared_->relabelled[reversed_ ? 1 : 0];
}

Topology Topology::Reversed() const {
  Topology reversed = *this;
  reversed.reversed_ = !reversed_;
  return reversed;
}

Axis Topology::Stored(Axis axis) const {
  if (reversed_ && axis == Axis::kSrc) return Axis::kDst;
  if (reversed_ && axis == Axis::kDst) return Axis::kSrc;
  return axis;
}

int64_t Topology::Count(Axis axis) const {
  return shared_->by_dst.counts()[Stored(axis)];
}

const Csr& Topology::GroupedBy(const Context& context, Axis axis) const {
  const Axis stored = Stored(axis);
  if (stored == Axis::kDst || stored == Axis::kEdge) return shared_->by_dst;
  return shared_->regrouped[stored].Get(
      [&] { return Csr(context, shared_->by_dst, stored); });
}

IndexArray Topology::IdsByEdge(const Context& context, Axis axis) const {
  const Csr& csr = shared_->by_dst;
  if (csr.num_edges() != Count(Axis::kEdge)) {
    Fail("graph must have a destination for every edge");
  }
  const IndexView edges = Ids(context, csr, Axis::kEdge);
  const IndexView ids = Ids(context, csr, axis);
  IndexArray by_edge(csr.num_edges(), Count(axis));
  context.ParallelRanges(csr.num_edges(), kIdsPerTask,
                         [&](int64_t begin, int64_t end) {
                           for (int64_t i = begin; i < end; ++i)
                             by_edge.Set(edges[i], ids[i]);
                         });
  return by_edge;
}

std::string_view PluralName(Axis axis) {
  static constexpr PerAxis<std::string_view> kNames{
      {"source nodes", "destination nodes", "edges", "edge labels"}};
  return kNames[axis];
}

}  // namespace edgefold::internal
