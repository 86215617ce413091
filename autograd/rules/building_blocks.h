// Helpers for defining one Function in terms of others.

#ifndef EDGEFOLD_AUTOGRAD_RULES_BUILDING_BLOCKS_H_
#define EDGEFOLD_AUTOGRAD_RULES_BUILDING_BLOCKS_H_

#include <vector>

#include "autograd/function.h"
#include "kernels/message/array_spec.h"
#include "kernels/ops.h"

namespace edgefold::internal {

struct ValueWithSpec {
  Value value;
  ArraySpec spec;
};

ValueWithSpec Apply(Backend& backend, const FunctionPtr& function,
                    const std::vector<ValueWithSpec>& inputs);

// Joins the terms by `op`, multiplies by `factor`, and sums into `out`'s axes.
ValueWithSpec ApplyFormula(Backend& backend,
                           const std::vector<ValueWithSpec>& terms, Op op,
                           ArraySpec out, double factor = 1);

// The same elements, with other feature axes.
ValueWithSpec Reshape(Backend& backend, const ValueWithSpec& input,
                      Shape features);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_BUILDING_BLOCKS_H_
