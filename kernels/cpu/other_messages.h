#ifndef EDGEFOLD_KERNELS_CPU_OTHER_MESSAGES_H_
#define EDGEFOLD_KERNELS_CPU_OTHER_MESSAGES_H_

#include <span>

#include "kernels/context.h"
#include "kernels/tensor.h"
#include "kernels/topology.h"

namespace edgefold::internal::cpu {

// See kernels/launch.h. The arguments have been checked.
void MultiplyOtherMessages(const Context& context, const Topology& topology,
                           std::span<const TensorView> inputs,
                           const TensorView& out);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_OTHER_MESSAGES_H_
