// The entry to the reduce kernels. Arguments are checked here and never again.

#ifndef EDGEFOLD_KERNELS_LAUNCH_REDUCE_H_
#define EDGEFOLD_KERNELS_LAUNCH_REDUCE_H_

#include <span>

#include "kernels/context.h"
#include "kernels/message/formula.h"
#include "kernels/message/maps.h"
#include "kernels/reduce.h"

namespace edgefold::internal {

FormulaOnGraph PlanBinaryReduce(Reducer reducer, Op op, const Graph& graph,
                                const Operand& lhs, const Operand& rhs,
                                const OutputRows& rows, const Context& context);
FormulaOnGraph PlanCopyReduce(Reducer reducer, const Graph& graph,
                              const Operand& data, const OutputRows& rows,
                              const Context& context);

void Evaluate(const Context& context, const Graph& graph,
              const Formula& formula, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs);

// For each edge, the product of the other messages that its destination gets,
// differentiated once along each tangent. `inputs` is the messages and then the
// tangents. All the arrays have one spec, on the edge axis, in float32 or
// float64.
void MultiplyOtherMessages(const Context& context, const Graph& graph,
                           std::span<const ArraySpec> specs,
                           std::span<const TensorView> inputs,
                           std::span<const TensorView> outputs);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_REDUCE_H_
