#ifndef EDGEFOLD_KERNELS_CPU_REDUCE_FOLLOW_WINNERS_H_
#define EDGEFOLD_KERNELS_CPU_REDUCE_FOLLOW_WINNERS_H_

#include <span>

#include "kernels/context.h"
#include "kernels/message/formula.h"
#include "kernels/tensor.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cpu {

// Evaluates a Winners::kFollow formula: every derivative of max and min. It
// visits each winner and no other edge, so it costs nodes x features.
void FollowWinners(const Context& context, const Topology& topology,
                   const Formula& formula, std::span<const TensorView> inputs,
                   const TensorView& out);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_REDUCE_FOLLOW_WINNERS_H_
