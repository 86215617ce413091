// The public rules of binary-reduce and copy-reduce, and their expression.

#ifndef EDGEFOLD_KERNELS_MESSAGE_REDUCE_SPEC_H_
#define EDGEFOLD_KERNELS_MESSAGE_REDUCE_SPEC_H_

#include <optional>
#include <string>
#include <vector>

#include "kernels/message/expression.h"
#include "kernels/ops.h"

namespace edgefold::internal {

struct ReduceSpec {
  Reducer reducer;
  std::optional<Op> op;  // A copy has none.
  std::vector<ArraySpec> inputs;
  ArraySpec out;
};

// Both apply the public rules of broadcasting and type promotion.
ReduceSpec DescribeBinaryReduce(Reducer reducer, Op op, ArraySpec lhs,
                                ArraySpec rhs);
ReduceSpec DescribeCopyReduce(Reducer reducer, ArraySpec data);

// Bytes that differ for any two specs that do, beyond their names.
std::string KeyOf(const ReduceSpec& reduce);

Expression ExpressionOf(const ReduceSpec& reduce);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_REDUCE_SPEC_H_
