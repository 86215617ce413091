#include "kernels/reduce.h"

#include <initializer_list>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/launch/recent.h"
#include "kernels/launch/reduce.h"
#include "kernels/launch/run_plan.h"

namespace edgefold {
namespace {

using internal::ReduceOnGraph;

void RunInto(const TensorView& out, const Context& context,
             const ReduceOnGraph& call,
             std::initializer_list<TensorView> inputs) {
  const auto plan = internal::Recent<internal::Plan>(
      KeyOf(call.reduce), [&] { return MakePlan(ExpressionOf(call.reduce)); });
  RunPlan(context, call.graph, *plan, inputs, {&out, 1});
}

Array Run(const Context& context, const ReduceOnGraph& call,
          std::initializer_list<TensorView> inputs) {
  const internal::ArraySpec& spec = call.reduce.out;
  Array out = Array::Empty(FullShape(call.graph, spec), spec.dtype,
                           call.graph.device(), context);
  RunInto(out, context, call, inputs);
  return out;
}

}  // namespace

Array BinaryReduce(Reducer reducer, Op op, const Graph& graph,
                   const Operand& lhs, const Operand& rhs,
                   const OutputRows& rows, const Context& context) {
  return Run(context,
             internal::PrepareBinaryReduce(reducer, op, graph, lhs, rhs, rows,
                                           context),
             {lhs.data, rhs.data});
}

Array CopyReduce(Reducer reducer, const Graph& graph, const Operand& data,
                 const OutputRows& rows, const Context& context) {
  return Run(context,
             internal::PrepareCopyReduce(reducer, graph, data, rows, context),
             {data.data});
}

void BinaryReduceInto(const TensorView& out, Reducer reducer, Op op,
                      const Graph& graph, const Operand& lhs,
                      const Operand& rhs, const OutputRows& rows,
                      const Context& context) {
  RunInto(out, context,
          internal::PrepareBinaryReduce(reducer, op, graph, lhs, rhs, rows,
                                        context),
          {lhs.data, rhs.data});
}

void CopyReduceInto(const TensorView& out, Reducer reducer, const Graph& graph,
                    const Operand& data, const OutputRows& rows,
                    const Context& context) {
  RunInto(out, context,
          internal::PrepareCopyReduce(reducer, graph, data, rows, context),
          {data.data});
}

const char* SimdTarget() { return internal::cpu::KernelsFor(kFloat32).target; }

}  // namespace edgefold
