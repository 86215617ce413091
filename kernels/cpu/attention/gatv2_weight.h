#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_GATV2_WEIGHT_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_GATV2_WEIGHT_H_

#include <optional>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/cpu/attention/steps.h"

namespace edgefold::internal::cpu {

// The gradients of the two ends come in as G, the sums of the scores' gradients
// times leaky_relu's slopes, and leave as weight * G. Since leaky_relu(z) is
// its slope times z, the weight's gradient is the sum of features * G over the
// nodes of both ends, and needs no walk over the edges.
void ApplyGatV2Weight(const Context& context, const AttentionInputs& inputs,
                      const ByRole<std::optional<Array>>& gradients);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_GATV2_WEIGHT_H_
