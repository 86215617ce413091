#include "kernels/cpu/attention/steps.h"

#include <cstring>
#include <vector>

#include "kernels/cpu/contiguous.h"

namespace edgefold::internal::cpu {
namespace {

// Sums one row of SumWeighted again, from a copy of its edges' features in
// which the heads of weight 0 are zeros. The kernel is the same, so the result
// has the bits that finite features would have given.
template <class Real>
void SumWithoutMaskedHeads(DType dtype, Message message,
                           std::span<const int64_t> offsets, const Sink& out,
                           std::vector<std::byte>& copy) {
  Term& features = message.terms[0];
  const Term& weights = message.terms[1];
  const int64_t heads = message.width / message.head_width;
  const int64_t head_bytes = message.head_width * dtype.size();
  const int64_t row_bytes = heads * head_bytes;
  copy.resize((offsets[1] - offsets[0]) * row_bytes);
  std::byte* row = copy.data();
  for (int64_t at = offsets[0]; at < offsets[1]; ++at, row += row_bytes) {
    std::memcpy(row, features.data + features.rows[at] * features.row_bytes,
                row_bytes);
    const Real* weight = reinterpret_cast<const Real*>(
        weights.data + weights.rows[at] * weights.row_bytes);
    for (int64_t head = 0; head < heads; ++head) {
      if (weight[head] == 0)
        std::memset(row + head * head_bytes, 0, head_bytes);
    }
  }
  features.data = copy.data();
  features.row_bytes = row_bytes;
  features.rows = {.origin = offsets[0]};
  features.far = false;
  KernelsFor(dtype).reduce_rows(message, {Reducer::kSum, offsets}, out);
}

}  // namespace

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
  // The kernel takes 0 times an infinity to be NaN. That is too rare to test
  // for on each edge, so the rows that it may have spoiled are summed again.
  if (!weights.HasZero()) return;
  const auto find_nan = AttentionLoopsFor(pass.dtype()).find_nan;
  const auto sum_again = pass.dtype() == kFloat64
                             ? SumWithoutMaskedHeads<double>
                             : SumWithoutMaskedHeads<float>;
  const int64_t rows = std::ssize(task.offsets) - 1;
  std::vector<std::byte> copy;
  for (int64_t row = find_nan(out, message.width, {0, rows}); row < rows;
       row = find_nan(out, message.width, {row + 1, rows})) {
    sum_again(pass.dtype(), message, task.offsets.subspan(row, 2),
              out.FromRow(row, message.width), copy);
  }
}

}  // namespace edgefold::internal::cpu
