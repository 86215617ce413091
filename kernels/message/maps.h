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
  int64_t rows;  // Of the input itself.
  std::optional<TensorView> map;
};

// A formula, and the graph to evaluate it on.
struct FormulaOnGraph {
  Graph graph;
  Formula formula;
};

// Checks a call's maps and lowers them to a relabelled graph, whose sources and
// labels are the inputs' rows and whose destinations are the output's. Kernels
// and derivative rules therefore know nothing of maps.
FormulaOnGraph ApplyMaps(const Context& context, const Graph& graph,
                         Formula formula, std::span<const InputMap> inputs,
                         std::optional<int64_t> out_size,
                         const std::optional<TensorView>& out_map);

// The formula that ApplyMaps gives when there is any map.
Formula RelabelledFormula(Formula formula, bool has_out_map);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_MAPS_H_
