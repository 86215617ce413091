#ifndef EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_
#define EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_

#include "autograd/compose/program.h"
#include "autograd/function.h"
#include "kernels/attention/attention_spec.h"

namespace edgefold::internal {

// The softmax, over each destination's edges, of logits on the edge axis.
FunctionPtr MakeSoftmax(const ArraySpec& logits);
FunctionPtr MakeAttention(const AttentionSpec& attention);

// Builds the attention from other Functions, in unfused_attention.cc. It needs
// arrays of edges x width, so only forward mode and higher derivatives use it.
Program UnfusedAttention(const AttentionSpec& attention);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_ATTENTION_H_
