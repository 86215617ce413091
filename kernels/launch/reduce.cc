#include "kernels/launch/reduce.h"

#include <array>

namespace edgefold::internal {
namespace {

ArraySpec Describe(const char* name, const Operand& operand) {
  return DescribeFeatures(name, operand.target, operand.data.shape(),
                          operand.data.dtype());
}

InputMap MapOf(const Operand& operand) {
  return {operand.data.shape()[0], operand.map};
}

}  // namespace

ReduceOnGraph PrepareBinaryReduce(Reducer reducer, Op op, const Graph& graph,
                                  const Operand& lhs, const Operand& rhs,
                                  const OutputRows& rows,
                                  const Context& context) {
  const ReduceSpec reduce = DescribeBinaryReduce(
      reducer, op, Describe("lhs", lhs), Describe("rhs", rhs));
  return ApplyMaps(context, graph, reduce, std::array{MapOf(lhs), MapOf(rhs)},
                   rows.size, rows.map);
}

ReduceOnGraph PrepareCopyReduce(Reducer reducer, const Graph& graph,
                                const Operand& data, const OutputRows& rows,
                                const Context& context) {
  const ReduceSpec reduce = DescribeCopyReduce(reducer, Describe("data", data));
  return ApplyMaps(context, graph, reduce, std::array{MapOf(data)}, rows.size,
                   rows.map);
}

}  // namespace edgefold::internal
