#ifndef EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_
#define EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_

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

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_
