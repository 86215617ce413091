// A map says which row of an array each node or edge uses. Kernels and
// derivative rules never see one, as maps become a relabelled graph: its
// sources are the first input's rows, its labels are the second's, and its
// destinations are the output's. For lhs on the sources and rhs on the edges:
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
#include "kernels/message/formula.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

struct InputMap {
  int64_t rows;  // The number of rows that the input array has.
  std::optional<TensorView> map;
};

struct FormulaOnGraph {
  Graph graph;
  Formula formula;
};

// Checks a call's maps, and returns the relabelled graph if there are any.
FormulaOnGraph ApplyMaps(const Context& context, const Graph& graph,
                         Formula formula, std::span<const InputMap> inputs,
                         std::optional<int64_t> out_size,
                         const std::optional<TensorView>& out_map);

// Returns the formula that ApplyMaps gives when there is any map.
Formula RelabelledFormula(Formula formula, bool has_out_map);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_MAPS_H_
