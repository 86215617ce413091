#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_FORWARD_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_FORWARD_H_

#include <span>

#include "kernels/attention_spec.h"
#include "kernels/context.h"
#include "kernels/tensor.h"
#include "kernels/topology.h"

namespace edgefold::internal::cpu {

// See kernels/attention.h. The arguments have been checked.
void Attend(const Context& context, const Topology& topology,
            const AttentionSpec& spec, const ByRole<const TensorView*>& arrays,
            std::span<const TensorView> outputs);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_FORWARD_H_
