#include <memory>
#include <string>
#include <utility>

#include "autograd/compose/composed_function.h"
#include "autograd/rules/attention.h"
#include "autograd/rules/building_blocks.h"
#include "kernels/errors.h"
#include "kernels/launch/device_kernels.h"

namespace edgefold::internal {
namespace {

// A Function of one input whose derivative is zero.
class PiecewiseConstant final : public SpecifiedFunction {
 public:
  using Kernel = decltype(&DeviceKernels::leaky_slopes);

  PiecewiseConstant(const char* name, Kernel kernel, double constant,
                    const ArraySpec& input, const ArraySpec& out)
      : SpecifiedFunction({input}, {out}),
        name_(name),
        kernel_(kernel),
        constant_(constant) {}

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    (CheckedKernels(graph, inputs, outputs).*kernel_)(context, constant_,
                                                      inputs[0], outputs[0]);
  }
  Values Jvp(Backend& /*backend*/, const Values& /*primals*/,
             const Values& /*tangents*/) const override {
    return Values(1);
  }
  Values Vjp(Backend& /*backend*/, const Values& /*primals*/,
             const Values& /*cotangents*/,
             const std::vector<bool>& /*wanted*/) const override {
    return Values(1);
  }

 private:
  std::string Name() const override {
    return Concat(name_, "(", RealString(constant_), ")");
  }

  const char* name_;
  Kernel kernel_;
  double constant_;
};

ArraySpec PerEdge(const AttentionSpec& attention, Shape features) {
  return {"scores", Axis::kEdge, std::move(features),
          Widen(attention.out().dtype)};
}

ValueWithSpec Scores(Backend& backend, const AttentionSpec& attention,
                     const ByRole<ValueWithSpec>& inputs) {
  const std::vector<ValueWithSpec> ends = {inputs[Role::kSource],
                                           inputs[Role::kDestination]};
  const ArraySpec sums = PerEdge(attention, {attention.heads(), 1});
  if (attention.score == Score::kDot) {
    return Reshape(
        backend,
        ApplyFormula(backend, ends, Op::kMul, sums, attention.constant),
        {attention.heads()});
  }
  const ValueWithSpec z = ApplyFormula(
      backend, ends, Op::kAdd, PerEdge(attention, ends[0].spec.features));
  const ValueWithSpec slopes =
      Apply(backend,
            std::make_shared<PiecewiseConstant>(
                "leaky_slopes", &DeviceKernels::leaky_slopes,
                attention.constant, z.spec, z.spec),
            {z});
  if (attention.score == Score::kGat)
    return ApplyFormula(backend, {z, slopes}, Op::kMul, z.spec);
  return Reshape(
      backend,
      ApplyFormula(backend, {z, slopes, inputs[Role::kWeight]}, Op::kMul, sums),
      {attention.heads()});
}

ValueWithSpec WeightedSum(Backend& backend, const AttentionSpec& attention,
                          const Values& values) {
  ByRole<ValueWithSpec> inputs;
  for (size_t i = 0; i < values.size(); ++i) {
    inputs[attention.roles[i]] = {values[i], attention.inputs[i]};
  }
  ValueWithSpec scores = Scores(backend, attention, inputs);
  if (const ValueWithSpec& bias = inputs[Role::kBias]; bias.value.has_value()) {
    scores = ApplyFormula(backend, {scores, bias}, Op::kAdd, scores.spec);
  }
  ValueWithSpec weights = Apply(backend, MakeSoftmax(scores.spec), {scores});
  if (const ValueWithSpec& seed = inputs[Role::kSeed]; seed.value.has_value()) {
    const auto draw = std::make_shared<PiecewiseConstant>(
        "dropout", &DeviceKernels::dropout_factors, attention.dropout,
        seed.spec, weights.spec);
    weights = ApplyFormula(backend, {weights, Apply(backend, draw, {seed})},
                           Op::kMul, weights.spec);
  }
  const ValueWithSpec per_head =
      Reshape(backend, weights, {attention.heads(), 1});
  return ApplyFormula(backend, {inputs[Role::kValues], per_head}, Op::kMul,
                      attention.out());
}

}  // namespace

Program UnfusedAttention(const AttentionSpec& attention) {
  return {attention.inputs.size(), [&](Backend& backend, const Values& values) {
            return Values{WeightedSum(backend, attention, values).value};
          }};
}

}  // namespace edgefold::internal
