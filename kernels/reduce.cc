#include "kernels/reduce.h"

#include <initializer_list>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/launch/reduce.h"

namespace edgefold {
namespace {

using internal::FormulaOnGraph;

void RunInto(const TensorView& out, const Context& context,
             const FormulaOnGraph& plan,
             std::initializer_list<TensorView> inputs) {
  internal::Evaluate(context, plan.graph, plan.formula, inputs, {&out, 1});
}

Array Run(const Context& context, const FormulaOnGraph& plan,
          std::initializer_list<TensorView> inputs) {
  const internal::ArraySpec& spec = plan.formula.out();
  Array out = Array::Empty(FullShape(plan.graph, spec), spec.dtype,
                           plan.graph.device(), context);
  RunInto(out, context, plan, inputs);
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
