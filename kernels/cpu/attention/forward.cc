#include "kernels/cpu/attention/forward.h"

#include "kernels/cpu/attention/row_softmax.h"
#include "kernels/cpu/attention/steps.h"
#include "kernels/cpu/staging.h"

namespace edgefold::internal::cpu {

void Attend(const Context& context, const Topology& topology,
            const AttentionSpec& spec, const ByRole<const TensorView*>& arrays,
            std::span<const TensorView> outputs) {
  const TensorView& out = outputs[0];
  if (out.size() == 0) {
    for (const TensorView& statistic : outputs.subspan(1))
      WriteZeros(context, statistic);
    return;
  }
  const AttentionInputs inputs(context, spec, arrays);
  const TensorView& first = outputs.size() > 3 ? outputs[3] : out;
  const Array staged = StageOutput(first, first.dtype());
  const auto statistic = [&](size_t i) {
    return i < outputs.size() && outputs[i].IsContiguous()
               ? Array(outputs[i], nullptr)
               : Array::Empty({out.shape()[0], spec.heads()},
                              Widen(out.dtype()));
  };
  const Array maxima = statistic(1);
  const Array sums = statistic(2);
  RowPass pass = inputs.PassBy(context, topology, Axis::kDst, 2);
  const AttentionSteps steps(inputs, pass);
  const RowSoftmax softmax(pass, maxima, sums);
  const RowPass::Sums result(pass, staged);

  softmax.MeasureHubs(
      [&](const RowPass::Task& task) { steps.WriteScores(task.buffers[0]); });
  pass.Run([&](const RowPass::Task& task) {
    EdgeBuffer& weights = task.buffers[0];
    steps.WriteScores(weights);
    softmax.Normalize(task);
    if (steps.DrawDropout(task.buffers[1])) {
      weights.Transform(Elementwise::kTimes, 0, &task.buffers[1]);
    }
    SumWeighted(pass, task, steps[Role::kValues], spec.value_width(), weights,
                result.For(task));
  });
  result.Finish();
  FinishOutput(context, staged, out);
  if (outputs.size() > 3) FinishOutput(context, staged, first);
  if (outputs.size() == 1) return;
  FinishOutput(context, maxima, outputs[1]);
  FinishOutput(context, sums, outputs[2]);
}

}  // namespace edgefold::internal::cpu
