#include "kernels/launch/reduce.h"

#include <array>

#include "kernels/errors.h"
#include "kernels/launch/device_kernels.h"

namespace edgefold::internal {
namespace {

ArraySpec Describe(const char* name, const Operand& operand) {
  return DescribeFeatures(name, operand.target, operand.data.shape(),
                          operand.data.dtype());
}

InputMap MapOf(const Operand& operand) {
  return {operand.data.shape()[0], operand.map};
}

}  // namespace

FormulaOnGraph PlanBinaryReduce(Reducer reducer, Op op, const Graph& graph,
                                const Operand& lhs, const Operand& rhs,
                                const OutputRows& rows,
                                const Context& context) {
  const Formula formula = BinaryReduceFormula(reducer, op, Describe("lhs", lhs),
                                              Describe("rhs", rhs));
  return ApplyMaps(context, graph, formula, std::array{MapOf(lhs), MapOf(rhs)},
                   rows.size, rows.map);
}

FormulaOnGraph PlanCopyReduce(Reducer reducer, const Graph& graph,
                              const Operand& data, const OutputRows& rows,
                              const Context& context) {
  const Formula formula = CopyReduceFormula(reducer, Describe("data", data));
  return ApplyMaps(context, graph, formula, std::array{MapOf(data)}, rows.size,
                   rows.map);
}

void Evaluate(const Context& context, const Graph& graph,
              const Formula& formula, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs) {
  CheckArguments(graph, formula.inputs, inputs, formula.outputs, outputs);
  KernelsOn(graph).evaluate(context, graph.topology(), formula, inputs,
                            outputs);
}

void MultiplyOtherMessages(const Context& context, const Graph& graph,
                           std::span<const ArraySpec> specs,
                           std::span<const TensorView> inputs,
                           std::span<const TensorView> outputs) {
  CheckArguments(graph, specs, inputs, specs.first(1), outputs);
  constexpr size_t kHighestOrder = 16;  // Each order doubles the memory.
  if (inputs.size() > kHighestOrder) {
    Fail("prod has derivatives up to order ", kHighestOrder, ", but order ",
         inputs.size(), " was asked for");
  }
  KernelsOn(graph).multiply_other_messages(context, graph.topology(), inputs,
                                           outputs[0]);
}

}  // namespace edgefold::internal
