#ifndef EDGEFOLD_AUTOGRAD_ATTENTION_FUNCTION_H_
#define EDGEFOLD_AUTOGRAD_ATTENTION_FUNCTION_H_

#include "autograd/function.h"
#include "kernels/attention_spec.h"

namespace edgefold::internal {

FunctionPtr MakeAttention(const AttentionSpec& attention);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_ATTENTION_FUNCTION_H_
