// A CSR groups a graph's edges into rows by their id on one axis. An edge's
// position is its index in that order. The edges 1 -> 2, 0 -> 2 and 2 -> 0,
// grouped by destination, give:
//
//   offsets()  = {0, 1, 1, 3}   Row 2 has the positions 1 and 2.
//   Ids(kSrc)  = {2, 0, 1}      The source at each position.
//   Ids(kEdge) = {2, 1, 0}      The edge id at each position.

#ifndef EDGEFOLD_KERNELS_TOPOLOGY_CSR_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_CSR_H_

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/context.h"
#include "kernels/runtime/lazy.h"
#include "kernels/runtime/memory.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/graph_image.h"
#include "kernels/topology/indices.h"
#include "kernels/topology/panels.h"

namespace edgefold::internal {

// A hub is a row of more edges than this. Threads reduce it in segments of this
// size, which is a constant so that the order of summation is fixed.
inline constexpr int64_t kSegmentEdges = 2048;

class Csr {
 public:
  // Fills in `image`. Rows are destinations, each ordered by source and then
  // edge id. The ids come in edge order; `label` is the identity if there are
  // none. An edge whose destination is -1 keeps its id, but is in no row.
  Csr(const Context& context, GraphImage& image, IndexView src, IndexView dst,
      IndexView label);

  // Reads a filled-in image. With either constructor, it must outlive the Csr.
  explicit Csr(const GraphImage& image);

  // Regroups by `axis` the edges of `base`, which must be grouped by
  // destination. Within a row, edges keep the order that they have in `base`.
  Csr(const Context& context, const Csr& base, Axis axis);

  Axis axis() const { return axis_; }
  int64_t num_rows() const { return counts_[axis_]; }
  // Counts the edges that are in a row: those whose destination is not -1.
  int64_t num_edges() const { return offsets_[num_rows()]; }
  const PerAxis<int64_t>& counts() const { return counts_; }

  // Row r has the positions [offsets()[r], offsets()[r + 1]).
  const int64_t* offsets() const { return offsets_; }
  int64_t Degree(int64_t row) const {
    return offsets_[row + 1] - offsets_[row];
  }

  // The rows that are hubs, in ascending order.
  std::span<const int64_t> hubs() const { return hubs_; }

  // The id on `axis` of the edge at each position.
  IndexView Ids(const Context& context, Axis axis) const;

  // Returns the panels for a kernel that gathers rows of `row_bytes` by `ids`,
  // or null if it should not use panels. The first such call gets null too, as
  // a graph that is used only once would not repay building them.
  const Panels* PanelsFor(const Context& context, IndexView ids,
                          int64_t row_bytes) const;

  // Whether a kernel that suits any order may go by edge id, with IdsByEdge.
  // Like panels, that starts with the second call. It is never so with padding.
  bool MayWalkByEdge() const;
  // The id on `axis` of each edge, in edge order. It is kept.
  IndexView IdsByEdge(const Context& context, Axis axis) const;
  // The same in a new array. Padding has -1 on every axis, even on kEdge.
  IndexArray ListIdsByEdge(const Context& context, Axis axis) const;

 private:
  IndexArray ExpandRows(const Context& context) const;
  void FindHubs();
  // Returns whether any edge moved.
  bool SortRowsBySource(const Context& context, IndexArray& edges);

  Axis axis_;
  PerAxis<int64_t> counts_;
  Buffer<int64_t> owned_offsets_;
  int64_t* offsets_;
  std::vector<int64_t> hubs_;
  PerAxis<IndexArray> ids_;  // All but `axis_`.
  Lazy<IndexArray> row_ids_;
  Lazy<Panels> panels_;
  mutable std::atomic<bool> wants_panels_ = false;
  PerAxis<Lazy<IndexArray>> ids_by_edge_;
  mutable std::atomic<bool> wants_edge_order_ = false;
};

// The first row of part `part`, when the rows are cut into `parts` runs of
// about equal cost. An edge costs 1 and a row `row_cost`.
int64_t FirstRowOfPart(const Csr& csr, int64_t part, int64_t parts,
                       int64_t row_cost = 1);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_CSR_H_
