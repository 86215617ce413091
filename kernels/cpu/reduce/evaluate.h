#ifndef EDGEFOLD_KERNELS_CPU_REDUCE_EVALUATE_H_
#define EDGEFOLD_KERNELS_CPU_REDUCE_EVALUATE_H_

#include <span>

#include "kernels/context.h"
#include "kernels/message/formula.h"
#include "kernels/tensor.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cpu {

// Writes every element of the outputs. The arguments have been checked.
void Evaluate(const Context& context, const Topology& topology,
              const Formula& formula, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs);

// kernels/launch/reduce.h describes it, and checks its arguments.
void MultiplyOtherMessages(const Context& context, const Topology& topology,
                           std::span<const TensorView> inputs,
                           const TensorView& out);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_REDUCE_EVALUATE_H_
