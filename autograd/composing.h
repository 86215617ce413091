// Shorthands for spelling out one Function in others.

#ifndef EDGEFOLD_AUTOGRAD_COMPOSING_H_
#define EDGEFOLD_AUTOGRAD_COMPOSING_H_

#include <vector>

#include "autograd/function.h"
#include "kernels/array_spec.h"
#include "kernels/ops.h"

namespace edgefold::internal {

// A Value with its spec.
struct Typed {
  Value value;
  ArraySpec spec;
};

Typed Apply(Backend& backend, const FunctionPtr& function,
            const std::vector<Typed>& inputs);

// The sum, into `out`, of `factor` times the terms joined by `op`.
Typed Fold(Backend& backend, const std::vector<Typed>& terms, Op op,
           ArraySpec out, double factor = 1);

// The same elements, with other feature axes.
Typed Reshape(Backend& backend, const Typed& input, Shape features);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_COMPOSING_H_
