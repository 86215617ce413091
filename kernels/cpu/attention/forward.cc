#include "kernels/cpu/attention/attention.h"
#include "kernels/cpu/attention/row_softmax.h"
#include "kernels/cpu/attention/steps.h"
#include "kernels/cpu/contiguous.h"

namespace edgefold::internal::cpu {

void Attend(const Context& context, const Topology& topology,
            const AttentionSpec& spec, const ByRole<const TensorView*>& arrays,
            const AttentionOutputs& outputs) {
  const TensorView& out = *outputs.out;
  if (out.size() == 0) {
    for (const TensorView* statistic : {outputs.maxima, outputs.sums}) {
      if (statistic != nullptr) WriteZeros(context, *statistic);
    }
    return;
  }
  const AttentionInputs inputs(context, spec, arrays);
  const TensorView& precise = outputs.precise_out();
  const Array written = WritableAs(precise, precise.dtype());
  const auto room_for = [&](const TensorView* statistic) {
    return statistic != nullptr && statistic->IsContiguous()
               ? Array(*statistic, nullptr)
               : Array::Empty({out.shape()[0], spec.heads()},
                              Widen(out.dtype()));
  };
  const Array maxima = room_for(outputs.maxima);
  const Array sums = room_for(outputs.sums);
  RowPass pass = inputs.PassBy(context, topology, Axis::kDst, 2);
  const AttentionSteps steps(inputs, pass);
  const RowSoftmax softmax(pass, maxima, sums);
  const RowPass::Sums result(pass, written);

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
  FinishOutput(context, written, out);
  if (outputs.unrounded != nullptr) FinishOutput(context, written, precise);
  if (outputs.maxima == nullptr) return;
  FinishOutput(context, maxima, *outputs.maxima);
  FinishOutput(context, sums, *outputs.sums);
}

}  // namespace edgefold::internal::cpu
