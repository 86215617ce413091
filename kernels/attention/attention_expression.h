// The attentions as expressions, and the way back. The fused kernels compute
// the value and the gradients, and every other derivative comes from the
// expression.

#ifndef EDGEFOLD_KERNELS_ATTENTION_ATTENTION_EXPRESSION_H_
#define EDGEFOLD_KERNELS_ATTENTION_ATTENTION_EXPRESSION_H_

#include <optional>
#include <vector>

#include "kernels/attention/attention_spec.h"
#include "kernels/message/expression.h"

namespace edgefold::internal {

// Its one output is the attention's `out`.
Expression ExpressionOf(const AttentionSpec& attention);

struct MatchedAttention {
  AttentionSpec attention;
  std::vector<int> arguments;  // The expression's input for each of its own.
};

// Both take an expression that has not been rewritten. A softmax is the
// edge_softmax of the only input.
std::optional<MatchedAttention> MatchAttention(const Expression& expression);
bool IsSoftmax(const Expression& expression);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_ATTENTION_ATTENTION_EXPRESSION_H_
