#ifndef EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_
#define EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_

#include <span>

#include "kernels/attention/attention_spec.h"
#include "kernels/message/formula.h"
#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// The kernels that every device has. Call CheckArguments before any of them.
struct DeviceKernels {
  using Views = std::span<const TensorView>;
  using ViewsByRole = ByRole<const TensorView*>;

  // reduce.h, beside this file, describes these two.
  void (*evaluate)(const Context&, const Topology&, const Formula&,
                   Views inputs, Views outputs);
  void (*multiply_other_messages)(const Context&, const Topology&, Views inputs,
                                  const TensorView& out);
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
  // Unfused attention uses these two, in float32 or float64. They give each
  // weight's factor, 0 or 1 / (1 - rate), and leaky_relu's slope at each input.
  void (*dropout_factors)(const Context&, double rate, const TensorView& seed,
                          const TensorView& out);
  void (*leaky_slopes)(const Context&, double negative_slope,
                       const TensorView& input, const TensorView& out);
};

// Returns the kernels of the graph's device, from kernels/cpu or kernels/cuda.
const DeviceKernels& KernelsOn(const Graph& graph);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_
