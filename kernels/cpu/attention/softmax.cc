#include "kernels/cpu/attention/attention.h"
#include "kernels/cpu/attention/row_pass.h"
#include "kernels/cpu/attention/row_softmax.h"
#include "kernels/cpu/contiguous.h"
#include "kernels/topology/padding.h"

namespace edgefold::internal::cpu {

void Softmax(const Context& context, const Topology& topology,
             const TensorView& logits, const TensorView& out) {
  if (out.size() == 0) return;
  // With no destinations, every edge is padding.
  if (topology.Count(Axis::kDst) == 0) return WriteZeros(context, out);
  const DType wide = Widen(out.dtype());
  const int64_t heads = out.size() / out.shape()[0];
  const Array input = ReadableAs(context, logits, wide);
  const Array written = WritableAs(out, wide);
  const Array maxima = Array::Empty({topology.Count(Axis::kDst), heads}, wide);
  const Array sums = Array::Empty(maxima.shape(), wide);
  RowPass pass(context, topology, Axis::kDst, wide, heads, 4 * heads, 1);
  const Term rows = pass.Rows(input, Axis::kEdge);
  const Sink sink = pass.EdgeSink(written);
  if (MayHavePadding(topology)) FillWithZeros(context, written);

  const auto score = [&](const RowPass::Task& task) {
    task.buffers[0].Load(rows);
  };
  const RowSoftmax softmax(pass, maxima, sums);
  softmax.MeasureHubs(score);
  pass.Run([&](const RowPass::Task& task) {
    score(task);
    softmax.Normalize(task);
    task.buffers[0].Store(sink);
  });
  FinishOutput(context, written, out);
}

void SoftmaxDerivative(const Context& context, const Topology& topology,
                       const TensorView& weights, const TensorView& direction,
                       const TensorView& out) {
  if (out.size() == 0) return;
  if (topology.Count(Axis::kDst) == 0) return WriteZeros(context, out);
  const DType wide = Widen(out.dtype());
  const int64_t heads = out.size() / out.shape()[0];
  const Array y = ReadableAs(context, weights, wide);
  const Array d = ReadableAs(context, direction, wide);
  const Array written = WritableAs(out, wide);
  const Array means = Array::Empty({topology.Count(Axis::kDst), heads}, wide);
  RowPass pass(context, topology, Axis::kDst, wide, heads, 4 * heads, 2);
  const Term y_rows = pass.Rows(y, Axis::kEdge);
  const Term d_rows = pass.Rows(d, Axis::kEdge);
  const Term mean_rows = pass.Rows(means, Axis::kDst);
  const Sink sink = pass.EdgeSink(written);
  if (MayHavePadding(topology)) FillWithZeros(context, written);

  const RowPass::Sums sums(pass, means);
  const auto find_means = [&](const RowPass::Task& task) {
    task.buffers[0].Load(d_rows);
    task.buffers[1].Load(y_rows);
    task.buffers[0].Transform(Elementwise::kWeighedBy, 0, &task.buffers[1]);
    task.buffers[0].Reduce(Reducer::kSum, task.offsets, sums.For(task));
  };
  pass.RunSegments(find_means);
  sums.Finish();
  pass.Run([&](const RowPass::Task& task) {
    task.is_segment ? task.buffers[1].Load(y_rows) : find_means(task);
    EdgeBuffer& values = task.buffers[0];
    values.Load(d_rows);
    values.Combine(Op::kSub, mean_rows);
    values.Transform(Elementwise::kWeighedBy, 0, &task.buffers[1]);
    values.Store(sink);
  });
  FinishOutput(context, written, out);
}

}  // namespace edgefold::internal::cpu
