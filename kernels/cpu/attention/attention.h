#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_ATTENTION_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_ATTENTION_H_

#include "kernels/attention/attention_spec.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cpu {

// DeviceKernels describes these. Their arguments have been checked.
void Softmax(const Context& context, const Topology& topology,
             const TensorView& logits, const TensorView& out);
void SoftmaxDerivative(const Context& context, const Topology& topology,
                       const TensorView& weights, const TensorView& direction,
                       const TensorView& out);
void Attend(const Context& context, const Topology& topology,
            const AttentionSpec& spec, const ByRole<const TensorView*>& arrays,
            const AttentionOutputs& outputs);
void AttendBackward(const Context& context, const Topology& topology,
                    const AttentionSpec& spec,
                    const ByRole<const TensorView*>& arrays,
                    const AttentionResults& results,
                    const ByRole<const TensorView*>& gradients);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_ATTENTION_H_
