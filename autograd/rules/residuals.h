#ifndef EDGEFOLD_AUTOGRAD_RULES_RESIDUALS_H_
#define EDGEFOLD_AUTOGRAD_RULES_RESIDUALS_H_

#include "kernels/message/expression.h"

namespace edgefold::internal {

// Adds, as residuals, what the gradients would otherwise need more passes for:
// reductions, winners, values on the nodes, and a few scalars for each edge.
Expression WithResidualOutputs(const Expression& expression);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_RESIDUALS_H_
