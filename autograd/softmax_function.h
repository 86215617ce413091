#ifndef EDGEFOLD_AUTOGRAD_SOFTMAX_FUNCTION_H_
#define EDGEFOLD_AUTOGRAD_SOFTMAX_FUNCTION_H_

#include "autograd/function.h"
#include "kernels/array_spec.h"

namespace edgefold::internal {

// The softmax, over each destination's edges, of logits on the edge axis.
FunctionPtr MakeSoftmax(const ArraySpec& logits);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_SOFTMAX_FUNCTION_H_
