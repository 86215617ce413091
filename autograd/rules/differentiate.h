// The derivative of an Expression, as another Expression. For a sum of
// x[src] * w[edge], and the gradient g of its output, VjpOf gives
//
//   dx = reduce(gather(g) * w), toward the sources
//   dw = gather(g) * gather(x)
//
// A derivative computes the message again, which costs less than storing it.
// The inputs of a derivative are the expression's inputs, then its outputs, and
// then the tangents or cotangents. Outputs after the first `num_results` are
// residuals, and are read in place of the values that they hold.

#ifndef EDGEFOLD_AUTOGRAD_RULES_DIFFERENTIATE_H_
#define EDGEFOLD_AUTOGRAD_RULES_DIFFERENTIATE_H_

#include <cstddef>
#include <vector>

#include "kernels/message/expression.h"

namespace edgefold::internal {

struct Derivative {
  Expression expression;
  // The result or input that each output belongs to. Those whose derivative is
  // zero have none.
  std::vector<size_t> owners;
};

// `active` says which inputs have a tangent.
Derivative JvpOf(const Expression& expression, size_t num_results,
                 const std::vector<bool>& active);
// `given` says which results have a cotangent.
Derivative VjpOf(const Expression& expression, const std::vector<bool>& given,
                 const std::vector<bool>& wanted);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_DIFFERENTIATE_H_
