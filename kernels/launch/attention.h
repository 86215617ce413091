// Softmax over each destination's edges, and the attentions that fuse it with a
// score and a weighted sum. These check their arguments.

#ifndef EDGEFOLD_KERNELS_LAUNCH_ATTENTION_H_
#define EDGEFOLD_KERNELS_LAUNCH_ATTENTION_H_

#include <span>

#include "kernels/attention/attention_spec.h"
#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/message/array_spec.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// A call's arrays, and the specs that they must fit.
struct Arguments {
  std::span<const ArraySpec> input_specs;
  std::span<const TensorView> inputs;
  std::span<const ArraySpec> output_specs;
  std::span<const TensorView> outputs;
};

// Computes the softmax of the logits. A row that is all -inf gives zeros.
void Softmax(const Context& context, const Graph& graph, const Arguments& call);

// Given the softmax y and a direction d, computes y * (d - row sum of y * d).
void SoftmaxDerivative(const Context& context, const Graph& graph,
                       const Arguments& call);

// Computes the attention's result, and its residuals if `call` has them.
void Attend(const Context& context, const Graph& graph,
            const AttentionSpec& attention, const Arguments& call);

// Computes the gradients of the `wanted` roles. The call's inputs are the
// attention's inputs, then its outputs, and last the gradient of its result.
void AttendBackward(const Context& context, const Graph& graph,
                    const AttentionSpec& attention,
                    std::span<const Role> wanted, const Arguments& call);

// Unfused attention uses these two. DropoutFactors turns a seed into a factor
// for each weight, 0 or 1 / (1 - rate). LeakySlopes gives the slope of
// leaky_relu at each float32 or float64 input.
void DropoutFactors(const Context& context, const Graph& graph, double rate,
                    const Arguments& call);
void LeakySlopes(const Context& context, const Graph& graph,
                 double negative_slope, const Arguments& call);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_ATTENTION_H_
