#ifndef EDGEFOLD_AUTOGRAD_RULES_BATCH_H_
#define EDGEFOLD_AUTOGRAD_RULES_BATCH_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/message/expression.h"

namespace edgefold::internal {

// The expression over `size` samples at once, as Function::Batched describes
// it, or nothing if an array without rows, a map or a matrix would have
// samples.
std::optional<Expression> BatchedExpression(const Expression& expression,
                                            const std::vector<bool>& batched,
                                            int64_t size);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_BATCH_H_
