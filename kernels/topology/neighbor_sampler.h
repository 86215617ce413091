// Draws incoming edges for a growing list of nodes, one hop at a time. Threads
// draw the edges, each node from a random stream of its own. One thread then
// numbers their sources in order, so the result does not depend on the threads.

#ifndef EDGEFOLD_KERNELS_TOPOLOGY_NEIGHBOR_SAMPLER_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_NEIGHBOR_SAMPLER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/topology/indices.h"
#include "kernels/topology/numbering.h"

namespace edgefold::internal {

// A CSR by destination. It may be a caller's, so each entry is checked when it
// is read. Checking it all would take time that follows the graph.
struct Adjacency {
  IndexView offsets;
  IndexView sources;
  int64_t num_nodes;
  int64_t num_edges;
};

// The edges that one hop drew, with a row for each node that it expanded.
struct Hop {
  int64_t num_rows() const { return std::ssize(offsets) - 1; }
  int64_t num_edges() const { return offsets.back(); }
  // Covers the rows with concurrent calls body(first_row, end_row).
  void ForRowRuns(const Context& context,
                  const std::function<void(int64_t, int64_t)>& body) const;

  std::vector<int64_t> offsets;
  Array positions;     // In the Adjacency, as int64.
  IndexArray sources;  // In the sampler's list of nodes.
};

void CheckFanouts(std::span<const int64_t> fanouts);

class NeighborSampler {
 public:
  // The list starts as `nodes`.
  NeighborSampler(const Context& context, const Adjacency& adjacency,
                  const TensorView& nodes, uint64_t seed, bool replace);

  // The first of `nodes` that repeats an earlier one.
  std::optional<int64_t> repeated_node() const { return repeated_node_; }
  int64_t num_nodes() const { return std::ssize(list_.ids()); }
  Array NodeIds() const;

  // Draws edges for the list's nodes from `first` on, and appends new sources.
  Hop Expand(int64_t first, int64_t fanout);

 private:
  const Context& context_;
  Adjacency adjacency_;
  uint64_t key_;  // Each hop has another.
  bool replace_;
  Numbering list_;
  std::optional<int64_t> repeated_node_;
};

// One graph for all the hops, each of which expands only the nodes that the hop
// before it added. That is what PyG's NeighborLoader gives.
struct SampledSubgraph {
  Array node_ids;
  Array src;  // These two are indices into `node_ids`.
  Array dst;
  Array positions;
  std::vector<int64_t> nodes_added;  // By the seeds, and then by each hop.
  std::vector<int64_t> edges_added;
};

// `indptr` and `indices` are a CSR by destination, as contiguous int32 or
// int64. The first fanout is that of `nodes`, which may repeat.
SampledSubgraph SampleSubgraph(const Context& context, const TensorView& indptr,
                               const TensorView& indices,
                               const TensorView& nodes,
                               std::span<const int64_t> fanouts, uint64_t seed,
                               bool replace);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_NEIGHBOR_SAMPLER_H_
