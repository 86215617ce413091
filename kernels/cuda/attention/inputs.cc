#include "kernels/cuda/attention/inputs.h"

#include <numeric>

namespace edgefold::internal::cuda {
namespace {

int64_t KeyVectorWidth(const AttentionSpec& spec) {
  return spec.score == Score::kGat ? 0 : spec.key_width();
}

}  // namespace

AttentionInputs::AttentionInputs(Operands& operands, const AttentionSpec& spec,
                                 const ByRole<const TensorView*>& inputs)
    : packing(spec.out().dtype,
              std::gcd(KeyVectorWidth(spec), spec.value_width())),
      score(spec.score),
      constant(spec.constant),
      heads(static_cast<int32_t>(spec.heads())),
      key_packs(static_cast<int32_t>(KeyVectorWidth(spec) / packing.size)),
      value_packs(static_cast<int32_t>(spec.value_width() / packing.size)),
      dropout(spec.dropout, inputs[Role::kSeed]) {
  const DType wide = Widen(packing.dtype);
  const auto read = [&](Role role, Axis axis, bool is_vector) {
    if (inputs[role] == nullptr) return Term();
    return operands.Read(
        *inputs[role], axis,
        is_vector && axis != Axis::kNone ? packing.dtype : wide,
        is_vector ? packing.size : 1);
  };
  source = read(Role::kSource, Axis::kSrc, score != Score::kGat);
  destination = read(Role::kDestination, Axis::kDst, score != Score::kGat);
  values = read(Role::kValues, Axis::kSrc, true);
  weight = read(Role::kWeight, Axis::kNone, true);
  bias = read(Role::kBias, Axis::kEdge, false);
  Regroup(operands);
}

void AttentionInputs::Regroup(const Operands& operands) {
  source.ids = operands.Ids(Axis::kSrc);
  destination.ids = operands.Ids(Axis::kDst);
  // Only a bias and dropout need to know which edge they are at.
  edge_ids = bias.data != nullptr || dropout.drops
                 ? operands.IdsUnlessInOrder(Axis::kEdge)
                 : nullptr;
}

}  // namespace edgefold::internal::cuda
