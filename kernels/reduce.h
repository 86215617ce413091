// The two kernels. On the edges 1 -> 2, 0 -> 2 and 2 -> 0, u_mul_e_sum is:
//
//   std::vector<float> x = {1, 2, 3}, w = {10, 20, 30};
//   BinaryReduce(Reducer::kSum, Op::kMul, graph, {Target::kSrc, x},
//                {Target::kEdge, w});  // {3 * 30, 0, 2 * 10 + 1 * 20}
//
// docs/api.md defines the results. Bad arguments throw std::invalid_argument,
// and leave the output untouched.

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

// `data` has a row for each node or edge of `target`. With a `map`, it may have
// any number of rows, and node or edge i reads row map[i].
template <class Features>
struct BasicOperand {
  Target target;
  Features data;
  std::optional<TensorView> map = std::nullopt;
};
using Operand = BasicOperand<TensorView>;

// With a `map`, the result has `size` rows, and destination i (for
// Reducer::kNone, edge i) writes row map[i], or no row if that is -1.
struct OutputRows {
  std::optional<int64_t> size = std::nullopt;
  std::optional<TensorView> map = std::nullopt;
};

// Each edge forms the message op(lhs, rhs), and each destination reduces the
// messages of its edges.
Array BinaryReduce(Reducer reducer, Op op, const Graph& graph,
                   const Operand& lhs, const Operand& rhs,
                   const OutputRows& rows = {}, const Context& context = {});

// Like BinaryReduce, but each edge's message is its row of `data`.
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
