#include <memory>
#include <string>

#include "autograd/compose/composed_function.h"
#include "autograd/rules/attention.h"
#include "autograd/rules/building_blocks.h"
#include "kernels/launch/device_kernels.h"

namespace edgefold::internal {
namespace {

ArraySpec Named(ArraySpec spec, const char* name) {
  spec.name = name;
  return spec;
}

// (y, d) -> y * (d - the row's sum of y * d). It is its own transpose in d.
class Derivative final : public ComposedFunction {
 public:
  explicit Derivative(const ArraySpec& out)
      : ComposedFunction({out, Named(out, "the gradient of out")}, {out}) {}

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    CheckedKernels(graph, inputs, outputs)
        .softmax_derivative(context, graph.topology(), inputs[0], inputs[1],
                            outputs[0]);
  }

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    if (wanted.at(0))
      return ComposedFunction::Vjp(backend, primals, cotangents, wanted);
    return {Value(), backend.Apply(shared_from_this(),
                                   {primals.at(0), cotangents.at(0)})[0]};
  }

  FunctionPtr Batched(const std::vector<bool>& /*batched*/,
                      int64_t size) const override {
    return std::make_shared<Derivative>(WithSamples(outputs()[0], size));
  }

 private:
  std::string Name() const override { return "softmax_derivative"; }

  Values Compose(Backend& backend, const Values& values) const override {
    const ArraySpec& out = outputs()[0];
    const ValueWithSpec y{values[0], out};
    const ValueWithSpec d{values[1], out};
    const DType wide = Widen(out.dtype);
    const ValueWithSpec mean = ApplyFormula(
        backend, {y, d}, Op::kMul, {"means", Axis::kDst, out.features, wide});
    const ValueWithSpec excess =
        ApplyFormula(backend, {d, mean}, Op::kSub,
                     {"excess", Axis::kEdge, out.features, wide});
    return {ApplyFormula(backend, {y, excess}, Op::kMul, out).value};
  }
};

class SoftmaxFunction final : public SpecifiedFunction {
 public:
  explicit SoftmaxFunction(const ArraySpec& logits)
      : SpecifiedFunction({logits}, {Named(logits, "out")}),
        derivative_(std::make_shared<Derivative>(outputs()[0])) {}

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    CheckedKernels(graph, inputs, outputs)
        .softmax(context, graph.topology(), inputs[0], outputs[0]);
  }

  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const override {
    return backend.Apply(derivative_, {primals.at(1), tangents.at(0)});
  }

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    return wanted.at(0) ? Jvp(backend, primals, cotangents) : Values(1);
  }

  FunctionPtr Batched(const std::vector<bool>& /*batched*/,
                      int64_t size) const override {
    return MakeSoftmax(WithSamples(inputs()[0], size));
  }

 private:
  std::string Name() const override { return "softmax"; }

  FunctionPtr derivative_;
};

}  // namespace

FunctionPtr MakeSoftmax(const ArraySpec& logits) {
  return std::make_shared<SoftmaxFunction>(logits);
}

}  // namespace edgefold::internal
