#include "kernels/fold.h"

#include <optional>

#include "kernels/attention/attention_expression.h"
#include "kernels/launch/device_kernels.h"
#include "kernels/launch/message_node.h"
#include "kernels/launch/recent.h"
#include "kernels/launch/run_plan.h"
#include "kernels/message/rewrite.h"

namespace edgefold {
namespace {

using internal::ArraySpec;
using internal::Expression;

// What a script runs as: an attention's kernel if there is one, else the plan.
struct PreparedFold {
  explicit PreparedFold(const Expression& written)
      : attention(MatchAttention(written)), plan(MakePlan(Rewrite(written))) {}

  std::optional<internal::MatchedAttention> attention;
  internal::Plan plan;
};

void Attend(const Context& context, const Graph& graph,
            const internal::MatchedAttention& matched,
            const std::vector<TensorView>& inputs, const TensorView& out) {
  internal::ByRole<const TensorView*> by_role;
  for (size_t i = 0; i < matched.arguments.size(); ++i)
    by_role[matched.attention.roles[i]] = &inputs[matched.arguments[i]];
  internal::KernelsOn(graph).attend(context, graph.topology(),
                                    matched.attention, by_role,
                                    {&out, nullptr, nullptr, nullptr});
}

}  // namespace

std::vector<Array> Fold(const Graph& graph,
                        const std::vector<Reduction>& reductions,
                        const Context& context) {
  const internal::BoundScript bound = internal::ScriptOf(reductions);
  const auto prepared = internal::Recent<PreparedFold>(
      bound.key, [&] { return PreparedFold(Lower(bound.script)); });
  const internal::Plan& plan = prepared->plan;
  std::vector<TensorView> inputs;
  inputs.reserve(bound.inputs.size());
  for (const internal::MessageInput* input : bound.inputs)
    inputs.push_back(input->array);
  std::vector<Array> results;
  for (const ArraySpec& spec : plan.outputs())
    results.push_back(Array::Empty(FullShape(graph, spec), spec.dtype,
                                   graph.device(), context));
  const std::vector<TensorView> outputs(results.begin(), results.end());
  if (prepared->attention) {
    CheckArguments(graph, plan.inputs(), inputs, plan.outputs(), outputs);
    Attend(context, graph, *prepared->attention, inputs, outputs[0]);
  } else {
    RunPlan(context, graph, plan, inputs, outputs);
  }
  return results;
}

Array Fold(FoldReducer reducer, const Graph& graph, const Message& message,
           const Context& context) {
  return Fold(graph, {{reducer, message}}, context)[0];
}

}  // namespace edgefold
