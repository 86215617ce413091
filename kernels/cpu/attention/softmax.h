#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_SOFTMAX_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_SOFTMAX_H_

#include "kernels/context.h"
#include "kernels/tensor.h"
#include "kernels/topology.h"

namespace edgefold::internal::cpu {

// See kernels/attention.h. The arguments have been checked.
void Softmax(const Context& context, const Topology& topology,
             const TensorView& logits, const TensorView& out);
void SoftmaxDerivative(const Context& context, const Topology& topology,
                       const TensorView& weights, const TensorView& direction,
                       const TensorView& out);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_SOFTMAX_H_
