#ifndef EDGEFOLD_AUTOGRAD_RULES_SOFTMAX_H_
#define EDGEFOLD_AUTOGRAD_RULES_SOFTMAX_H_

#include "autograd/function.h"
#include "kernels/message/array_spec.h"

namespace edgefold::internal {

// The softmax, over each destination's edges, of logits on the edge axis.
FunctionPtr MakeSoftmax(const ArraySpec& logits);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_SOFTMAX_H_
