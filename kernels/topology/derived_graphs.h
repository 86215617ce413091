// The graphs that turn DGL's segments and edge subsets into ordinary kernels.

#ifndef EDGEFOLD_KERNELS_TOPOLOGY_DERIVED_GRAPHS_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_DERIVED_GRAPHS_H_

#include <cstdint>
#include <string>

#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// What errors call the two arguments of an op on segments.
struct SegmentNames {
  std::string lengths;
  std::string data;
};

// Builds a graph with one source, whose edge i goes to the segment of row i.
Graph SegmentGraph(const Context& context, const TensorView& seglen,
                   int64_t rows, Device device, const SegmentNames& names);

// The same nodes, with the graph's edge eids[i] as edge i. Ids may repeat.
Graph EdgeSubgraph(const Context& context, const Graph& graph,
                   const TensorView& eids);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_DERIVED_GRAPHS_H_
