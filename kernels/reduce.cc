#include "kernels/reduce.h"

#include <initializer_list>
#include <span>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/launch/reduce.h"

namespace edgefold {
namespace {

using internal::FormulaOnGraph;

void RunInto(const TensorView& out, const Context& context,
             const FormulaOnGraph& launch,
             std::initializer_list<TensorView> inputs) {
  internal::Evaluate(context, launch.graph, launch.formula, inputs, {&out, 1});
}

Array Run(const Context& context, const FormulaOnGraph& launch,
          std::initializer_list<TensorView> inputs) {
  const internal::ArraySpec& spec = launch.formula.out();
  Array out = Array::Empty(FullShape(launch.graph, spec), spec.dtype,
                           launch.graph.device(), context);
  RunInto(out, context, launch, inputs);
  return out;
}

}  // namespace

Array BinaryReduce(Reducer reducer, Op op, const Graph& graph,
                   const Operand& lhs, const Operand& rhs,
                   const OutputRows& rows, const Context& context) {
  return Run(
      context,
      internal::PlanBinaryReduce(reducer, op, graph, lhs, rhs, rows, context),
      {lhs.data, rhs.data});
}

Array CopyReduce(Reducer reducer, const Graph& graph, const Operand& data,
                 const OutputRows& rows, const Context& context) {
  return Run(context,
             internal::PlanCopyReduce(reducer, graph, data, rows, context),
             {data.data});
}

void BinaryReduceInto(const TensorView& out, Reducer reducer, Op op,
                      const Graph& graph, const Operand& lhs,
                      const Operand& rhs, const OutputRows& rows,
                      const Context& context) {
  RunInto(
      out, context,
      internal::PlanBinaryReduce(reducer, op, graph, lhs, rhs, rows, context),
      {lhs.data, rhs.data});
}

void CopyReduceInto(const TensorView& out, Reducer reducer, const Graph& graph,
                    const Operand& data, const OutputRows& rows,
                    const Context& context) {
  RunInto(out, context,
          internal::PlanCopyReduce(reducer, graph, data, rows, context),
          {data.data});
}

const char* SimdTarget() { return internal::cpu::KernelsFor(kFloat32).target; }

}  // namespace edgefold
