// Runs the kernel of simd/other_products-inl.h on a context's threads.

#include <vector>

#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/reduce/evaluate.h"
#include "kernels/cpu/schedule.h"
#include "kernels/cpu/simd/dispatch.h"

namespace edgefold::internal::cpu {

void MultiplyOtherMessages(const Context& context, const Topology& topology,
                           std::span<const TensorView> inputs,
                           const TensorView& out) {
  if (out.size() == 0) return;
  const DType dtype = out.dtype();
  const Csr& csr = topology.GroupedBy(context, Axis::kDst);
  const IndexView edges = topology.Ids(context, csr, Axis::kEdge);
  std::vector<Array> readable;
  std::vector<Term> terms;
  readable.reserve(inputs.size());
  terms.reserve(inputs.size());
  for (const TensorView& input : inputs) {
    readable.push_back(ReadableAs(context, input, dtype));
    terms.push_back(TermOf(readable.back(), dtype, edges));
  }
  const Array written = WritableAs(out, dtype);
  if (csr.num_edges() < out.shape()[0]) FillWithZeros(context, written);
  Sink sink = SinkOf(written, dtype);
  sink.rows = edges;
  const int64_t width = out.size() / out.shape()[0];
  const auto write_rows = [&](std::span<const int64_t> offsets,
                              int64_t /*first*/, int /*worker*/) {
    KernelsFor(dtype).other_products(terms, width, offsets, sink);
  };
  RowSchedule(csr, width, /*split_hubs=*/false).Run(context, write_rows, {});
  FinishOutput(context, written, out);
}

}  // namespace edgefold::internal::cpu
