#ifndef EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_
#define EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_

#include <span>

#include "kernels/attention/attention_spec.h"
#include "kernels/message/chain.h"
#include "kernels/message/pass.h"
#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// The kernels that every device has. Call CheckArguments before any of them.
struct DeviceKernels {
  using Views = std::span<const TensorView>;
  using ViewsByRole = ByRole<const TensorView*>;

  // These three run the steps of a plan, and write all of their outputs.
  void (*evaluate)(const Context&, const Topology&, const Chain&, Views inputs,
                   Views outputs);
  // `inputs` is the messages and then the tangents of a kOtherProducts. All the
  // arrays have one shape, on the edge axis, in float32 or float64.
  void (*multiply_other_messages)(const Context&, const Topology&, Views inputs,
                                  const TensorView& out);
  void (*run_pass)(const Context&, const Topology&, const Pass&,
                   const PassArguments&);
  // Over each destination's edges. A row that is all -inf gives zeros.
  void (*softmax)(const Context&, const Topology&, const TensorView& logits,
                  const TensorView& out);
  // weights * (direction - the row's sum of weights * direction)
  void (*softmax_derivative)(const Context&, const Topology&,
                             const TensorView& weights,
                             const TensorView& direction,
                             const TensorView& out);
  void (*attend)(const Context&, const Topology&, const AttentionSpec&,
                 const ViewsByRole& inputs, const AttentionOutputs&);
  // Writes each of `gradients` that is not null.
  void (*attend_backward)(const Context&, const Topology&, const AttentionSpec&,
                          const ViewsByRole& inputs, const AttentionResults&,
                          const ViewsByRole& gradients);
};

// Returns the kernels of the graph's device, from kernels/cpu or kernels/cuda.
const DeviceKernels& KernelsOn(const Graph& graph);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_
