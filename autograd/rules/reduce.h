#ifndef EDGEFOLD_AUTOGRAD_RULES_REDUCE_H_
#define EDGEFOLD_AUTOGRAD_RULES_REDUCE_H_

#include <utility>

#include "autograd/rules/fold.h"
#include "kernels/message/reduce_spec.h"

namespace edgefold::internal {

// The fold that a binary-reduce or a copy-reduce is. It keeps the spec, from
// which maps make another (kernels/message/maps.h).
class ReduceFunction final : public FoldFunction {
 public:
  explicit ReduceFunction(ReduceSpec spec)
      : FoldFunction(ExpressionOf(spec), /*saves_residuals=*/true),
        spec_(std::move(spec)) {}

  const ReduceSpec& spec() const { return spec_; }

 private:
  ReduceSpec spec_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_REDUCE_H_
