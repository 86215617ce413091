// Builds a Function from its signature, in any process. These are examples:
//
//   fold literal saving {input 0; gather %0; reduce max edge dst %1;
//     return %2} float32[src](64,) -> float32[dst](64,)
//   softmax float32[edge](4,) -> float32[edge](4,)
//   gat_attention(0.2, 0) float32[src](4,) float32[dst](4,)
//     float32[src](4, 16) -> float32[dst](4, 16)
//
// Exported programs store signatures, so every later release must read them,
// and must give the same meaning to each residual.

#ifndef EDGEFOLD_AUTOGRAD_RULES_PARSE_FUNCTION_H_
#define EDGEFOLD_AUTOGRAD_RULES_PARSE_FUNCTION_H_

#include <string_view>

#include "autograd/function.h"

namespace edgefold::internal {

// Throws std::invalid_argument unless the text is exactly a Function's
// signature. The arrays are named by their positions, as in "input 0".
FunctionPtr ParseFunction(std::string_view signature);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_PARSE_FUNCTION_H_
