#ifndef EDGEFOLD_KERNELS_CUDA_ATTENTION_ATTENTION_H_
#define EDGEFOLD_KERNELS_CUDA_ATTENTION_ATTENTION_H_

#include "kernels/attention/attention_spec.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cuda {

// DeviceKernels describes these. Their arguments have been checked.
void Softmax(const Queue& queue, const Topology& graph,
             const TensorView& logits, const TensorView& out);
void SoftmaxDerivative(const Queue& queue, const Topology& graph,
                       const TensorView& weights, const TensorView& direction,
                       const TensorView& out);
void Attend(const Queue& queue, const Topology& graph,
            const AttentionSpec& spec, const ByRole<const TensorView*>& inputs,
            const AttentionOutputs& outputs);
void AttendBackward(const Queue& queue, const Topology& graph,
                    const AttentionSpec& spec,
                    const ByRole<const TensorView*>& inputs,
                    const AttentionResults& results,
                    const ByRole<const TensorView*>& gradients);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_ATTENTION_ATTENTION_H_
