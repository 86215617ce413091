// A map says which row of an array each node or edge uses. A fold reads its
// maps as it runs. Those of binary-reduce become a relabelled graph instead,
// which is cached, and on which the tuned loops run: its sources are the first
// input's rows, its labels are the second's, and its destinations are the
// output's. For lhs on the sources and rhs on the edges:
//
//   edges 1->2, 0->2, 2->0   with lhs_map {4, 4, 7} and rhs_map {0, 1, 0}
//   become 4->2, 4->2, 7->0  with labels 0, 1, 0

#ifndef EDGEFOLD_KERNELS_MESSAGE_MAPS_H_
#define EDGEFOLD_KERNELS_MESSAGE_MAPS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/message/reduce_spec.h"
#include "kernels/tensor.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal {

// Checks a map of the nodes or edges on `axis`, and copies it to the host. It
// has -1 for padding.
IndexArray ImportMap(const Context& context, const Graph& graph, Axis axis,
                     const TensorView& map, std::string_view argument,
                     IdRange range);

struct InputMap {
  int64_t rows;  // The number of rows that the input array has.
  std::optional<TensorView> map;
};

struct ReduceOnGraph {
  Graph graph;
  ReduceSpec reduce;
};

// Checks a call's maps, and returns the relabelled graph if there are any.
ReduceOnGraph ApplyMaps(const Context& context, const Graph& graph,
                        ReduceSpec reduce, std::span<const InputMap> inputs,
                        std::optional<int64_t> out_size,
                        const std::optional<TensorView>& out_map);

// Returns the spec that ApplyMaps gives when there is any map.
ReduceSpec Relabelled(ReduceSpec reduce, bool has_out_map);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_MAPS_H_
