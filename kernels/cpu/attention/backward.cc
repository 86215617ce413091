// With w the weights, f the dropout's factors and g the result's gradient:
//
//   the gradient of a score  = w * (f * values . g - out . g)
//   the gradient of a value  = the sum of w * f * g over its edges
//
// A term whose w is 0 is 0, even if another factor is NaN or infinite. So a
// masked edge passes nothing on, as if it were not in the graph.
//
// One pass by destination and one by source each recompute these from the saved
// softmax statistics, so that no two tasks write the same row of a gradient.

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "kernels/cpu/attention/attention.h"
#include "kernels/cpu/attention/gat_backward.h"
#include "kernels/cpu/attention/steps.h"
#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/schedule.h"
#include "kernels/layout/element_types.h"
#include "kernels/topology/padding.h"

namespace edgefold::internal::cpu {
namespace {

class Backward {
 public:
  Backward(const Context& context, const Topology& topology,
           const AttentionInputs& inputs, const AttentionResults& results)
      : context_(context),
        topology_(topology),
        inputs_(inputs),
        spec_(inputs.spec()),
        gradient_(ReadableAs(context, results.gradient, inputs.dtype())),
        statistics_(GatherStatistics(results)) {}

  // Writes the wanted `gradients`, which are wide, for one `end` of the edges.
  void Walk(Role end, const ByRole<std::optional<Array>>& gradients) const {
    const bool by_source = end == Role::kSource;
    const std::optional<Array> none;
    const std::optional<Array>& own = gradients[end];
    const std::optional<Array>& values =
        by_source ? gradients[Role::kValues] : none;
    const std::optional<Array>& bias =
        by_source ? none : gradients[Role::kBias];
    if (!own && !values && !bias) return;

    RowPass pass =
        inputs_.PassBy(context_, topology_, by_source ? Axis::kSrc : Axis::kDst,
                       GatBackward::Suits(inputs_) ? GatBackward::kBuffers : 3);
    const AttentionSteps steps(inputs_, pass);
    const Term gradient = pass.Rows(gradient_, Axis::kDst);
    const Term statistics = pass.Rows(statistics_, Axis::kDst);
    const Sink bias_sink = bias ? pass.EdgeSink(*bias) : Sink{};
    std::optional<RowPass::Sums> own_sums;
    std::optional<RowPass::Sums> value_sums;
    if (own) own_sums.emplace(pass, *own);
    if (values) value_sums.emplace(pass, *values);

    std::optional<GatBackward> gat;
    if (GatBackward::Suits(inputs_))
      gat.emplace(spec_, pass, steps, end, statistics, gradient);

    pass.Run([&](const RowPass::Task& task) {
      if (gat) {
        return gat->Run(task, own_sums ? own_sums->For(task) : Sink{},
                        value_sums ? value_sums->For(task) : Sink{});
      }
      EdgeBuffer& weights = task.buffers[0];
      EdgeBuffer& factors = task.buffers[1];
      EdgeBuffer& d_scores = task.buffers[2];
      steps.WriteScores(weights);
      const bool drops = steps.DrawDropout(factors);
      if (own || bias) {
        d_scores.SumHeads({steps[Role::kValues], gradient, spec_.heads(),
                           spec_.value_width()});
        if (drops) d_scores.Transform(Elementwise::kWeighedBy, 0, &factors);
      }
      AttentionLoopsFor(pass.dtype())
          .reweigh({statistics, spec_.heads(), weights.data(),
                    own || bias ? d_scores.data() : nullptr},
                   weights.positions());
      if (value_sums) {
        if (drops) weights.Transform(Elementwise::kTimes, 0, &factors);
        SumWeighted(pass, task, gradient, spec_.value_width(), weights,
                    value_sums->For(task));
      }
      if (bias) d_scores.Store(bias_sink);
      if (own_sums) SumTowardEnd(pass, task, steps, end, own_sums->For(task));
    });
    if (own_sums) own_sums->Finish();
    if (value_sums) value_sums->Finish();
  }

 private:
  // Returns a row of Statistics for each destination.
  Array GatherStatistics(const AttentionResults& results) const {
    const DType wide = results.maxima.dtype();
    const int64_t heads = spec_.heads();
    const int64_t rows = results.out.shape()[0];
    const Array statistics = Array::Empty(
        {rows, heads * (kOwnScore + (GatBackward::Suits(inputs_) ? 1 : 0))},
        wide);
    const Array arrays[] = {ReadableAs(context_, results.maxima, wide),
                            ReadableAs(context_, results.sums, wide),
                            ReadableAs(context_, results.out, wide),
                            ReadableAs(context_, gradient_, wide)};
    const auto rows_of = [&](const Array& array) {
      return TermOf(array, wide, {});
    };
    const int64_t grain = EdgesPerTask(heads * spec_.value_width());
    context_.ParallelRanges(rows, grain, [&](int64_t begin, int64_t end) {
      EdgeBuffer part(wide, heads, end - begin);
      part.Cover(std::array{begin, end});
      const auto store = [&](Statistic which) {
        Sink sink = SinkOf(statistics, wide);
        sink.data += which * heads * wide.size();
        part.Store(sink);
      };
      part.Load(rows_of(arrays[0]));
      store(kMaximum);
      part.Load(rows_of(arrays[1]));
      part.Transform(Elementwise::kLog);
      store(kLogOfSum);
      // The weighted mean of values . gradient over a row is out . gradient.
      part.SumHeads(
          {rows_of(arrays[2]), rows_of(arrays[3]), heads, spec_.value_width()});
      store(kMean);
      if (!GatBackward::Suits(inputs_)) return;
      part.Load(rows_of(*inputs_[Role::kDestination]));
      store(kOwnScore);
    });
    return statistics;
  }

  // Sums the gradient of `end` from that of the scores, which is in buffer 2.
  // It may overwrite any of the task's buffers.
  void SumTowardEnd(const RowPass& pass, const RowPass::Task& task,
                    const AttentionSteps& steps, Role end,
                    const Sink& out) const {
    EdgeBuffer& d_scores = task.buffers[2];
    const Term& other =
        steps[end == Role::kSource ? Role::kDestination : Role::kSource];
    if (spec_.score == Score::kDot) {
      d_scores.Transform(Elementwise::kScale, spec_.constant);
      SumWeighted(pass, task, other, spec_.key_width(), d_scores, out);
    } else if (spec_.score == Score::kGat) {
      steps.AddEnds(task.buffers[0]);
      d_scores.Transform(Elementwise::kTimesSlopeAt, spec_.constant,
                         task.buffers.data());
      d_scores.Reduce(Reducer::kSum, task.offsets, out);
    } else {
      Message message =
          PerHeadMessageOf(other, spec_.heads(), spec_.key_width(), d_scores);
      message.terms.push_back(steps[end]);
      message.negative_slope = spec_.constant;
      AttentionLoopsFor(pass.dtype())
          .sum_slopes(message, {Reducer::kSum, task.offsets}, out);
    }
  }

  const Context& context_;
  const Topology& topology_;
  const AttentionInputs& inputs_;
  const AttentionSpec& spec_;
  Array gradient_;
  Array statistics_;
};

// The gradients of the two ends come in as G, the sums of the scores' gradients
// times leaky_relu's slopes, and leave as weight * G. Since leaky_relu(z) is
// its slope times z, the weight's gradient is the sum of features * G over the
// nodes of both ends, and needs no walk over the edges.
template <class T>
void ApplyGatV2Weight(const Context& context, const AttentionInputs& inputs,
                      const ByRole<std::optional<Array>>& gradients) {
  const std::optional<Array>& weight_gradient = gradients[Role::kWeight];
  const Array& weight = *inputs[Role::kWeight];
  const int64_t width = weight.size();
  // A fixed grain keeps the order of summation independent of the thread count.
  const int64_t grain = std::max<int64_t>(EdgesPerTask(width), 64);
  std::vector<double> total(width);
  for (const Role end : {Role::kSource, Role::kDestination}) {
    const std::optional<Array>& sums = gradients[end];
    if (!sums) continue;
    const Array& features = *inputs[end];
    const int64_t rows = features.shape()[0];
    std::vector<Wide<T>> partials((rows + grain - 1) / grain * width);
    context.ParallelRanges(rows, grain, [&](int64_t begin, int64_t stop) {
      Wide<T>* __restrict partial = partials.data() + begin / grain * width;
      const Wide<T>* __restrict scale = weight.data<Wide<T>>();
      for (int64_t row = begin; row < stop; ++row) {
        const T* __restrict x =
            features.data<T>() + row * features.strides()[0];
        Wide<T>* __restrict sum =
            sums->data<Wide<T>>() + row * sums->strides()[0];
        for (int64_t i = 0; i < width; ++i) {
          // A node with no edges adds 0, even if its features are not finite.
          const auto feature = Convert<Wide<T>>(x[i]);
          partial[i] += (sum[i] == 0 ? 0 : feature) * sum[i];
          sum[i] *= scale[i];
        }
      }
    });
    for (size_t i = 0; i < partials.size(); ++i)
      total[i % width] += partials[i];
  }
  if (weight_gradient)
    std::ranges::copy(total, weight_gradient->data<Wide<T>>());
}

}  // namespace

void AttendBackward(const Context& context, const Topology& topology,
                    const AttentionSpec& spec,
                    const ByRole<const TensorView*>& arrays,
                    const AttentionResults& results,
                    const ByRole<const TensorView*>& gradients) {
  if (results.out.size() == 0 ||
      topology.GroupedBy(context, Axis::kEdge).num_edges() == 0) {
    for (const TensorView* gradient : gradients.values) {
      if (gradient != nullptr) WriteZeros(context, *gradient);
    }
    return;
  }
  const AttentionInputs inputs(context, spec, arrays);
  const DType wide = Widen(inputs.dtype());
  ByRole<std::optional<Array>> written;
  for (const Role role : spec.roles) {
    const TensorView* gradient = gradients[role];
    const bool is_end = role == Role::kSource || role == Role::kDestination;
    if (arrays[role]->size() == 0) continue;
    if (gradient != nullptr && role != Role::kWeight) {
      written[role] = WritableAs(*gradient, wide);
    } else if (gradient != nullptr ||
               (is_end && gradients[Role::kWeight] != nullptr)) {
      written[role] = Array::Empty(arrays[role]->shape(), wide);
    }
  }

  if (const std::optional<Array>& bias = written[Role::kBias];
      bias && MayHavePadding(topology)) {
    FillWithZeros(context, *bias);
  }

  const Backward backward(context, topology, inputs, results);
  backward.Walk(Role::kDestination, written);
  backward.Walk(Role::kSource, written);
  if (spec.score == Score::kGatV2) {
    VisitFeatureType(inputs.dtype(), [&]<class T>() {
      ApplyGatV2Weight<T>(context, inputs, written);
    });
  }
  for (const Role role : spec.roles) {
    const std::optional<Array>& gradient = written[role];
    if (gradient && gradients[role] != nullptr)
      FinishOutput(context, *gradient, *gradients[role]);
  }
}

}  // namespace edgefold::internal::cpu
