#ifndef EDGEFOLD_AUTOGRAD_RULES_UNFUSED_ATTENTION_H_
#define EDGEFOLD_AUTOGRAD_RULES_UNFUSED_ATTENTION_H_

#include "autograd/compose/program.h"
#include "kernels/attention/attention_spec.h"

namespace edgefold::internal {

// The attention in other Functions, from its inputs to its result. It holds
// arrays of edges x width, and serves only forward mode and second derivatives.
Program UnfusedAttention(const AttentionSpec& attention);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_UNFUSED_ATTENTION_H_
