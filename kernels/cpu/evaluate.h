#ifndef EDGEFOLD_KERNELS_CPU_EVALUATE_H_
#define EDGEFOLD_KERNELS_CPU_EVALUATE_H_

#include <span>

#include "kernels/context.h"
#include "kernels/formula.h"
#include "kernels/tensor.h"
#include "kernels/topology.h"

namespace edgefold::internal::cpu {

// Writes every element of the outputs. The arguments have been checked.
void Evaluate(const Context& context, const Topology& topology,
              const Formula& formula, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_EVALUATE_H_
