// The two kernels. docs/api.md defines their results. Bad arguments throw
// std::invalid_argument, and leave the output untouched.

#ifndef EDGEFOLD_KERNELS_REDUCE_H_
#define EDGEFOLD_KERNELS_REDUCE_H_

#include <cstdint>
#include <optional>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/ops.h"
#include "kernels/tensor.h"

namespace edgefold {

// Features, with a row for each node or edge of `target`; or with any rows, and
// a `map` that gives the row of each node or edge.
template <class Features>
struct BasicOperand {
  Target target;
  Features data;
  std::optional<TensorView> map = std::nullopt;
};
using Operand = BasicOperand<TensorView>;

// The result's rows. `map` gives the row, of `size`, that each destination (for
// Reducer::kNone, each edge) writes, or -1 for none.
struct OutputRows {
  std::optional<int64_t> size = std::nullopt;
  std::optional<TensorView> map = std::nullopt;
};

// Each edge forms the message op(lhs, rhs), and each destination reduces the
// messages of its edges.
Array BinaryReduce(Reducer reducer, Op op, const Graph& graph,
                   const Operand& lhs, const Operand& rhs,
                   const OutputRows& rows = {}, const Context& context = {});

// The same, with a copy of `data` as the message.
Array CopyReduce(Reducer reducer, const Graph& graph, const Operand& data,
                 const OutputRows& rows = {}, const Context& context = {});

// These overwrite `out`, which must have the result's shape and type.
void BinaryReduceInto(const TensorView& out, Reducer reducer, Op op,
                      const Graph& graph, const Operand& lhs,
                      const Operand& rhs, const OutputRows& rows = {},
                      const Context& context = {});
void CopyReduceInto(const TensorView& out, Reducer reducer, const Graph& graph,
                    const Operand& data, const OutputRows& rows = {},
                    const Context& context = {});

// The instruction set that the kernels use here, such as "AVX2".
const char* SimdTarget();

}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_REDUCE_H_
