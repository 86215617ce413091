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

// From the logits. A row that is all -inf gives zeros.
void Softmax(const Context& context, const Graph& graph, const Arguments& call);

// From the softmax y and a direction d: y * (d - the row's sum of y * d).
void SoftmaxDerivative(const Context& context, const Graph& graph,
                       const Arguments& call);

// From the attention's inputs to its result and, if asked, its statistics.
void Attend(const Context& context, const Graph& graph,
            const AttentionSpec& attention, const Arguments& call);

// From the attention's inputs, its outputs and the result's gradient, to the
// gradients of the `wanted` roles.
void AttendBackward(const Context& context, const Graph& graph,
                    const AttentionSpec& attention,
                    std::span<const Role> wanted, const Arguments& call);

// These two are parts of attention's unfused form. From a seed: each weight's
// factor, 0 or 1 / (1 - rate). From float32 or float64 values: leaky_relu's
// slope at each.
void DropoutFactors(const Context& context, const Graph& graph, double rate,
                    const Arguments& call);
void LeakySlopes(const Context& context, const Graph& graph,
                 double negative_slope, const Arguments& call);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_ATTENTION_H_
