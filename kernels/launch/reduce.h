// From the public arguments of binary-reduce to what it computes, and where.

#ifndef EDGEFOLD_KERNELS_LAUNCH_REDUCE_H_
#define EDGEFOLD_KERNELS_LAUNCH_REDUCE_H_

#include "kernels/context.h"
#include "kernels/message/maps.h"
#include "kernels/reduce.h"

namespace edgefold::internal {

ReduceOnGraph PrepareBinaryReduce(Reducer reducer, Op op, const Graph& graph,
                                  const Operand& lhs, const Operand& rhs,
                                  const OutputRows& rows,
                                  const Context& context);
ReduceOnGraph PrepareCopyReduce(Reducer reducer, const Graph& graph,
                                const Operand& data, const OutputRows& rows,
                                const Context& context);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_REDUCE_H_
