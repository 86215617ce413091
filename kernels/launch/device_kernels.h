#ifndef EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_
#define EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_

#include <span>

#include "kernels/attention/attention_spec.h"
#include "kernels/message/formula.h"
#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// The kernels that every device has. reduce.h and attention.h, beside this
// file, say what each computes, and check its arguments before they call it.
struct DeviceKernels {
  using Views = std::span<const TensorView>;
  using ViewsByRole = ByRole<const TensorView*>;

  void (*evaluate)(const Context&, const Topology&, const Formula&,
                   Views inputs, Views outputs);
  void (*multiply_other_messages)(const Context&, const Topology&, Views inputs,
                                  const TensorView& out);
  void (*softmax)(const Context&, const Topology&, const TensorView& logits,
                  const TensorView& out);
  void (*softmax_derivative)(const Context&, const Topology&,
                             const TensorView& weights,
                             const TensorView& direction,
                             const TensorView& out);
  void (*attend)(const Context&, const Topology&, const AttentionSpec&,
                 const ViewsByRole& inputs, const AttentionOutputs&);
  void (*attend_backward)(const Context&, const Topology&, const AttentionSpec&,
                          const ViewsByRole& inputs, const AttentionResults&,
                          const ViewsByRole& gradients);
  void (*dropout_factors)(const Context&, double rate, const TensorView& seed,
                          const TensorView& out);
  void (*leaky_slopes)(const Context&, double negative_slope,
                       const TensorView& input, const TensorView& out);
};

// Returns the kernels of the graph's device, from kernels/cpu or kernels/cuda.
const DeviceKernels& KernelsOn(const Graph& graph);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_DEVICE_KERNELS_H_
