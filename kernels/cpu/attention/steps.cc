#include "kernels/cpu/attention/steps.h"

#include "kernels/cpu/contiguous.h"

namespace edgefold::internal::cpu {

AttentionInputs::AttentionInputs(const Context& context,
                                 const AttentionSpec& spec,
                                 const ByRole<const TensorView*>& inputs)
    : spec_(spec) {
  for (const Role role : spec.roles) {
    const TensorView& input = *inputs[role];
    if (role == Role::kSeed) {
      dropout_.emplace(spec.dropout, input);
    } else if (role == Role::kWeight) {
      arrays_[role] = ReadableAs(context, AsOneRow(input), Widen(dtype()));
    } else {
      const bool is_scalar =
          role == Role::kBias ||
          (spec.score == Score::kGat && role != Role::kValues);
      arrays_[role] =
          ReadableAs(context, input, is_scalar ? Widen(dtype()) : dtype());
    }
  }
}

RowPass AttentionInputs::PassBy(const Context& context,
                                const Topology& topology, Axis axis,
                                int buffers) const {
  // Tasks are sized so that their features stay cached until their last step.
  const int64_t size =
      spec_.heads() * (spec_.key_width() + spec_.value_width()) / 2;
  return {context, topology, axis, dtype(), spec_.heads(), size, buffers};
}

AttentionSteps::AttentionSteps(const AttentionInputs& inputs,
                               const RowPass& pass)
    : inputs_(inputs), edges_(pass.Ids(Axis::kEdge)) {
  const AttentionSpec& spec = inputs.spec();
  for (size_t i = 0; i < spec.roles.size(); ++i) {
    const Axis axis = spec.inputs[i].axis;
    if (axis == Axis::kNone) continue;
    terms_[spec.roles[i]] = pass.Rows(*inputs[spec.roles[i]], axis);
  }
}

void AttentionSteps::WriteScores(EdgeBuffer& scores) const {
  const AttentionSpec& spec = inputs_.spec();
  if (spec.score == Score::kGat) {
    AddEnds(scores);
    scores.Transform(Elementwise::kLeaky, spec.constant);
  } else {
    const Array* weight = inputs_[Role::kWeight];
    scores.SumHeads({terms_[Role::kSource], terms_[Role::kDestination],
                     spec.heads(), spec.key_width(),
                     weight == nullptr ? nullptr : weight->data(),
                     spec.constant});
    if (spec.score == Score::kDot)
      scores.Transform(Elementwise::kScale, spec.constant);
  }
  if (inputs_[Role::kBias] != nullptr)
    scores.Combine(Op::kAdd, terms_[Role::kBias]);
}

void AttentionSteps::AddEnds(EdgeBuffer& sums) const {
  sums.Load(terms_[Role::kSource]);
  sums.Combine(Op::kAdd, terms_[Role::kDestination]);
}

bool AttentionSteps::DrawDropout(EdgeBuffer& factors) const {
  if (inputs_.dropout() == nullptr) return false;
  const auto draw = [&, dropout = *inputs_.dropout()](auto* values) {
    const int64_t heads = inputs_.spec().heads();
    const auto [begin, end] = factors.positions();
    for (int64_t position = begin; position < end;
         ++position, values += heads) {
      dropout.WriteFactors(edges_[position], heads, values);
    }
  };
  if (inputs_.dtype() == kFloat64) {
    draw(reinterpret_cast<double*>(factors.data()));
  } else {
    draw(reinterpret_cast<float*>(factors.data()));
  }
  return true;
}

Message PerHeadMessageOf(const Term& features, int64_t heads, int64_t width,
                         const EdgeBuffer& weights) {
  Message message;
  message.kind = MessageKind::kPerHead;
  message.terms = {features, weights.AsTerm()};
  message.width = heads * width;
  message.head_width = width;
  message.runs = OffsetTable({}, 2);
  return message;
}

void SumWeighted(const RowPass& pass, const RowPass::Task& task,
                 const Term& features, int64_t width, const EdgeBuffer& weights,
                 const Sink& out) {
  Message message = PerHeadMessageOf(features, pass.heads(), width, weights);
  if (pass.heads() == 1) message.kind = MessageKind::kScaled;
  KernelsFor(pass.dtype())
      .reduce_rows(message, {Reducer::kSum, task.offsets}, out);
}

}  // namespace edgefold::internal::cpu
