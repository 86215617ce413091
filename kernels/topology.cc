#include "kernels/topology.h"

#include "kernels/lazy.h"

namespace edgefold::internal {

struct Topology::Shared {
  Csr by_dst;
  PerAxis<Lazy<Csr>> regrouped{};
};

Topology::Topology(const Context& context, const PerAxis<int64_t>& counts,
                   IndexView src, IndexView dst, IndexView label)
    : shared_(new Shared{Csr(context, counts, src, dst, label)}) {}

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
