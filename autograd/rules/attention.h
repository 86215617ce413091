#ifndef EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_
#define EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_

#include <bitset>
#include <span>

#include "autograd/function.h"
#include "kernels/attention/attention_spec.h"
#include "kernels/launch/device_kernels.h"

namespace edgefold::internal {

// Checks the arguments of a call of `function`, and returns the kernels that
// run it.
inline const DeviceKernels& CheckedKernels(
    const Function& function, const Graph& graph,
    std::span<const TensorView> inputs, std::span<const TensorView> outputs) {
  CheckArguments(graph, function.inputs(), inputs, function.outputs(), outputs);
  return KernelsOn(graph);
}

// The softmax, over each destination's edges, of logits on the edge axis.
FunctionPtr MakeSoftmax(const ArraySpec& logits);
FunctionPtr MakeAttention(const AttentionSpec& attention);

// Bit i says whether an attention's input i is in the subset.
using InputSubset = std::bitset<6>;

// The Functions that the derivative rules of those two apply.
FunctionPtr MakeSoftmaxDerivative(const ArraySpec& out);
FunctionPtr MakeAttentionBackward(const AttentionSpec& attention,
                                  InputSubset wanted);
FunctionPtr MakeAttentionPushforward(const AttentionSpec& attention,
                                     InputSubset active);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_
