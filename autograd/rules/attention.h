#ifndef EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_
#define EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_

#include "autograd/function.h"
#include "kernels/attention/attention_spec.h"

namespace edgefold::internal {

FunctionPtr MakeAttention(const AttentionSpec& attention);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_
