#include <memory>
#include <string>

#include "autograd/rules/attention.h"
#include "autograd/rules/fold.h"
#include "kernels/launch/device_kernels.h"
#include "kernels/message/builder.h"

namespace edgefold::internal {
namespace {

ArraySpec Named(ArraySpec spec, const char* name) {
  spec.name = name;
  return spec;
}

Expression DerivativeExpression(const ArraySpec& out) {
  Builder builder(/*is_literal=*/true);
  const Symbol y = builder.Input(out);
  const Symbol d = builder.Input(Named(out, "the gradient of out"));
  // Nothing passes through a masked edge, whose y is 0.
  const Symbol kept = symbolic::Where(y, d, 0);
  const Symbol mean = Gather(Reduce(Reducer::kSum, y * kept));
  builder.Output(out, symbolic::Where(y, y * (kept - mean), 0));
  return builder.Finish();
}

// The derivative of the softmax y along d. It is its own transpose in d.
class Derivative final : public FoldFunction {
 public:
  explicit Derivative(const ArraySpec& out)
      : FoldFunction(DerivativeExpression(out)) {}

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    CheckedKernels(*this, graph, inputs, outputs)
        .softmax_derivative(context, graph.topology(), inputs[0], inputs[1],
                            outputs[0]);
  }

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    if (wanted.at(0))
      return FoldFunction::Vjp(backend, primals, cotangents, wanted);
    return {Value(), backend.Apply(shared_from_this(),
                                   {primals.at(0), cotangents.at(0)})[0]};
  }

  FunctionPtr Batched(const std::vector<bool>& /*batched*/,
                      int64_t size) const override {
    return std::make_shared<Derivative>(WithSamples(outputs()[0], size));
  }

 private:
  std::string Name() const override { return "softmax_derivative"; }
};

class SoftmaxFunction final : public SpecifiedFunction {
 public:
  explicit SoftmaxFunction(const ArraySpec& logits)
      : SpecifiedFunction({logits}, {Named(logits, "out")}),
        derivative_(std::make_shared<Derivative>(outputs()[0])) {}

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    CheckedKernels(*this, graph, inputs, outputs)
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

FunctionPtr MakeSoftmaxDerivative(const ArraySpec& out) {
  return std::make_shared<Derivative>(out);
}

}  // namespace edgefold::internal
