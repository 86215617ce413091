#ifndef EDGEFOLD_KERNELS_TOPOLOGY_RELABEL_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_RELABEL_H_

#include <array>
#include <cstdint>
#include <memory>

#include "kernels/context.h"
#include "kernels/topology/csr.h"
#include "kernels/topology/indices.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// An edge's new id on one axis: map[its old id on `from`], below `count`.
struct NewIds {
  Axis from = Axis::kEdge;
  int64_t count = 0;
  IndexArray map;
};

// New sources, destinations and labels for a graph's edges. An edge whose new
// destination is -1 is in no row. Padding stays padding, whatever the maps say.
using Relabelling = PerAxis<NewIds>;

// Caches the last two relabellings of a graph. A training loop passes the same
// maps on every step, and comparing them is far cheaper than sorting the edges.
class RelabelCache {
 public:
  Topology Get(const Context& context, const Topology& graph,
               Relabelling relabelling);

 private:
  struct Entry {
    Relabelling relabelling;
    Topology relabelled;
  };

  // The most recently used first. Each is as large as the graph.
  std::array<std::shared_ptr<const Entry>, 2> entries_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_RELABEL_H_
