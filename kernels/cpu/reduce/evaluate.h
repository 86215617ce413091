// Evaluates a Chain on the CPU. For u_mul_e_sum, with x of shape (N, 64) and
// w of shape (E,), Evaluate takes the CSR by destination, and then:
//
//   1. Operands makes x and w into Terms (simd/message.h).
//   2. RowSchedule cuts the rows into tasks of about 1,600 edges.
//   3. In each task, Pipeline gathers w into CSR order, and then calls
//      reduce_rows (simd/reduce_rows-inl.h) to sum 64 floats times a scalar.
//   4. HubPartials merges the results of any rows that were split.

#ifndef EDGEFOLD_KERNELS_CPU_REDUCE_EVALUATE_H_
#define EDGEFOLD_KERNELS_CPU_REDUCE_EVALUATE_H_

#include <span>

#include "kernels/context.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/message/chain.h"
#include "kernels/tensor.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal::cpu {

// Writes every element of the outputs. The arguments have been checked, and any
// winners are contiguous.
void Evaluate(const Context& context, const Topology& topology,
              const Chain& chain, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs);

// DeviceKernels describes it.
void MultiplyOtherMessages(const Context& context, const Topology& topology,
                           std::span<const TensorView> inputs,
                           const TensorView& out);

// The path of Evaluate for Winners::kFollow, that is, for derivatives of max
// and min. It visits only the winning edges, so it costs nodes x features.
void FollowWinners(const Context& context, const Topology& topology,
                   const Chain& chain, std::span<const TensorView> inputs,
                   const TensorView& out);

// The path of Evaluate for dense graphs (topology/panels.h). Hubs' results go
// to `segments`. Returns false, having written nothing, if panels do not suit.
bool ReduceByPanels(const Context& context, const Csr& csr, DType dtype,
                    const Message& message, Reducer reducer, const Sink& rows,
                    const Sink& segments);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_REDUCE_EVALUATE_H_
