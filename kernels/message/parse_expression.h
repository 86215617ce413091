// Reads the nodes of an Expression back from their text, which is outside data.
// The planner and the kernels trust an Expression, so all that they assume of
// one is checked here.

#ifndef EDGEFOLD_KERNELS_MESSAGE_PARSE_EXPRESSION_H_
#define EDGEFOLD_KERNELS_MESSAGE_PARSE_EXPRESSION_H_

#include "kernels/message/expression.h"
#include "kernels/message/text_reader.h"

namespace edgefold::internal {

// Reads what ToText writes for one node, works out the node's shape and domain,
// and appends it. The expression must have its inputs and outputs already.
void ParseNode(TextReader& text, Expression& expression);

// Reads nodes' numbers, such as "%4 %7", and makes them the next outputs.
void ParseOutputs(TextReader& text, Expression& expression);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_PARSE_EXPRESSION_H_
