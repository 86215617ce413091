#ifndef EDGEFOLD_KERNELS_LAUNCH_RUN_PLAN_H_
#define EDGEFOLD_KERNELS_LAUNCH_RUN_PLAN_H_

#include <span>

#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/message/plan.h"

namespace edgefold::internal {

// Checks the arguments, which nothing after it does, and overwrites the
// outputs.
void RunPlan(const Context& context, const Graph& graph, const Plan& plan,
             std::span<const TensorView> inputs,
             std::span<const TensorView> outputs);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_RUN_PLAN_H_
