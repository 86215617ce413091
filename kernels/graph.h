// This builds the three edges 1 -> 2, 0 -> 2 and 2 -> 0, with ids 0, 1 and 2:
//
//   std::vector<int> src = {1, 0, 2}, dst = {2, 2, 0};
//   Graph graph = Graph::FromEdges(src, dst, /*num_src=*/3, /*num_dst=*/3);
//   graph.InDegrees();  // {1, 0, 2}

#ifndef EDGEFOLD_KERNELS_GRAPH_H_
#define EDGEFOLD_KERNELS_GRAPH_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/device.h"
#include "kernels/ops.h"
#include "kernels/tensor.h"

namespace edgefold {

namespace internal {
class Topology;
}  // namespace internal

// An immutable directed multigraph, from `num_src` source nodes to `num_dst`
// destination nodes. It owns its indices. Copies share them, and any number of
// threads may use one graph. Ids come as 1-D arrays of any integer type, and
// are returned as fresh int64 arrays. A graph is on the device of the ids that
// it was built from, and so are the ids that it returns.
class Graph {
 public:
  // Edge i goes from src[i] to dst[i].
  static Graph FromEdges(const TensorView& src, const TensorView& dst,
                         int64_t num_src, int64_t num_dst,
                         const Context& context = {});

  // `mask` has a bool for each edge, on the device of the ids. An edge with
  // false is padding. It keeps its id and its row of edge data, but takes part
  // in nothing, and its results and gradients are 0. Its ends, and its entries
  // in maps of edges, may be any integers.
  static Graph FromMaskedEdges(const TensorView& src, const TensorView& dst,
                               const TensorView& mask, int64_t num_src,
                               int64_t num_dst, const Context& context = {});

  // The two rows of `edge_index`, whose shape is (2, edges), are src and dst.
  static Graph FromEdgeIndex(const TensorView& edge_index, int64_t num_src,
                             int64_t num_dst,
                             const std::optional<TensorView>& mask = {},
                             const Context& context = {});

  // `rows` says whether the rows of `indptr` are sources or destinations. The
  // edge of indices[p] gets the id edge_ids[p], or p if there are no edge_ids.
  static Graph FromCsr(const TensorView& indptr, const TensorView& indices,
                       int64_t num_src, int64_t num_dst, Target rows,
                       const std::optional<TensorView>& edge_ids = {},
                       const Context& context = {});

  int64_t num_src() const;
  int64_t num_dst() const;
  // Throws if num_src() and num_dst() differ.
  int64_t num_nodes() const;
  // Includes padding.
  int64_t num_edges() const;
  Device device() const;

  // Returns this graph on `device`, ready for use on any stream.
  Graph To(Device device, const Context& context = {}) const;

  // Returns the source and the destination of each edge, in order of edge id.
  // Both are -1 for padding.
  std::pair<Array, Array> Edges(const Context& context = {}) const;
  Array InDegrees(const Context& context = {}) const;
  Array OutDegrees(const Context& context = {}) const;

  // Returns the graph with every edge reversed, keeping its id. Copies nothing.
  Graph Reverse() const;

  // The same graph with its edges numbered by destination and then source, and
  // the old id of each new edge. Kernels read its edge data with no lookup.
  // Padding comes last, in its old order.
  std::pair<Graph, Array> SortEdges(const Context& context = {}) const;

  // Returns the graph with one more edge from each node to itself. Node i's is
  // edge num_edges() + i. Throws if num_src() and num_dst() differ.
  Graph AddSelfLoops(const Context& context = {}) const;

  // For the library's own use.
  explicit Graph(const internal::Topology& topology);
  const internal::Topology& topology() const { return *topology_; }

 private:
  std::shared_ptr<const internal::Topology> topology_;
};

}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_GRAPH_H_
