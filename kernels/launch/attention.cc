#include "kernels/launch/attention.h"

#include <cstddef>

#include "kernels/launch/device_kernels.h"

namespace edgefold::internal {
namespace {

void Check(const Graph& graph, const Arguments& call) {
  CheckArguments(graph, call.input_specs, call.inputs, call.output_specs,
                 call.outputs);
}

ByRole<const TensorView*> SortByRole(std::span<const Role> roles,
                                     std::span<const TensorView> arrays) {
  ByRole<const TensorView*> sorted;
  for (size_t i = 0; i < roles.size(); ++i) sorted[roles[i]] = &arrays[i];
  return sorted;
}

AttentionOutputs NameOutputs(std::span<const TensorView> arrays) {
  const auto at = [&](size_t i) {
    return i < arrays.size() ? &arrays[i] : nullptr;
  };
  return {.out = at(0), .maxima = at(1), .sums = at(2), .unrounded = at(3)};
}

}  // namespace

void Softmax(const Context& context, const Graph& graph,
             const Arguments& call) {
  Check(graph, call);
  KernelsOn(graph).softmax(context, graph.topology(), call.inputs[0],
                           call.outputs[0]);
}

void SoftmaxDerivative(const Context& context, const Graph& graph,
                       const Arguments& call) {
  Check(graph, call);
  KernelsOn(graph).softmax_derivative(context, graph.topology(), call.inputs[0],
                                      call.inputs[1], call.outputs[0]);
}

void Attend(const Context& context, const Graph& graph,
            const AttentionSpec& attention, const Arguments& call) {
  Check(graph, call);
  KernelsOn(graph).attend(context, graph.topology(), attention,
                          SortByRole(attention.roles, call.inputs),
                          NameOutputs(call.outputs));
}

void AttendBackward(const Context& context, const Graph& graph,
                    const AttentionSpec& attention,
                    std::span<const Role> wanted, const Arguments& call) {
  Check(graph, call);
  const AttentionOutputs saved = NameOutputs(
      call.inputs.subspan(attention.inputs.size(), attention.outputs.size()));
  KernelsOn(graph).attend_backward(
      context, graph.topology(), attention,
      SortByRole(attention.roles, call.inputs),
      {saved.precise_out(), *saved.maxima, *saved.sums, call.inputs.back()},
      SortByRole(wanted, call.outputs));
}

void DropoutFactors(const Context& context, const Graph& graph, double rate,
                    const Arguments& call) {
  Check(graph, call);
  KernelsOn(graph).dropout_factors(context, rate, call.inputs[0],
                                   call.outputs[0]);
}

void LeakySlopes(const Context& context, const Graph& graph,
                 double negative_slope, const Arguments& call) {
  Check(graph, call);
  KernelsOn(graph).leaky_slopes(context, negative_slope, call.inputs[0],
                                call.outputs[0]);
}

}  // namespace edgefold::internal
