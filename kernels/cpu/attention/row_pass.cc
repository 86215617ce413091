#include "kernels/cpu/attention/row_pass.h"

#include <algorithm>

namespace edgefold::internal::cpu {

RowPass::Sums::Sums(const RowPass& pass, const TensorView& out)
    : pass_(pass),
      sink_(SinkOf(out, pass.dtype_)),
      width_(out.size() / out.shape()[0]),
      partials_(pass.schedule_, pass.dtype_, width_, /*has_winners=*/false) {}

Sink RowPass::Sums::For(const Task& task) const {
  return (task.is_segment ? partials_.sink() : sink_)
      .FromRow(task.first, width_);
}

void RowPass::Sums::Finish() const {
  partials_.Merge(pass_.context_, pass_.csr_, Reducer::kSum, sink_);
}

RowPass::RowPass(const Context& context, const Topology& topology, Axis axis,
                 DType dtype, int64_t heads, int64_t message_size, int buffers)
    : context_(context),
      topology_(topology),
      csr_(topology.GroupedBy(context, axis)),
      axis_(axis),
      dtype_(dtype),
      heads_(heads),
      schedule_(csr_, message_size, /*split_hubs=*/true),
      buffers_(
          std::min<int64_t>(context.num_threads(), schedule_.num_tasks())) {
  for (std::vector<EdgeBuffer>& own : buffers_) {
    for (int i = 0; i < buffers; ++i)
      own.emplace_back(dtype, heads, schedule_.MostEdges());
  }
}

Term RowPass::Rows(const TensorView& array, Axis axis) const {
  Term term = TermOf(array, dtype_, Ids(axis));
  term.far = term.far && axis != axis_;
  return term;
}

Sink RowPass::EdgeSink(const TensorView& array) const {
  Sink sink = SinkOf(array, dtype_);
  sink.rows = Ids(Axis::kEdge);
  return sink;
}

void RowPass::Run(const Body& body) {
  schedule_.Run(context_, Adapt(body, false), Adapt(body, true));
}

void RowPass::RunSegments(const Body& body) {
  schedule_.RunSegments(context_, Adapt(body, true));
}

RowSchedule::Task RowPass::Adapt(const Body& body, bool is_segment) {
  return [this, &body, is_segment](std::span<const int64_t> offsets,
                                   int64_t first, int worker) {
    for (EdgeBuffer& buffer : buffers_[worker]) buffer.Cover(offsets);
    const int64_t row = is_segment ? schedule_.HubOf(first).row : first;
    body({offsets, first, is_segment, row, worker, buffers_[worker]});
  };
}

}  // namespace edgefold::internal::cpu
