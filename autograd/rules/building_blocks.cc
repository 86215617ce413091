#include "autograd/rules/building_blocks.h"

#include <memory>
#include <string>
#include <utility>

#include "autograd/compose/composed_function.h"
#include "autograd/rules/reduce.h"
#include "kernels/errors.h"
#include "kernels/layout/strided.h"

namespace edgefold::internal {
namespace {

class ReshapeFunction final : public SpecifiedFunction {
 public:
  ReshapeFunction(const ArraySpec& from, const ArraySpec& to)
      : SpecifiedFunction({from}, {to}) {}

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    CheckArguments(graph, this->inputs(), inputs, this->outputs(), outputs);
    if (!outputs[0].IsContiguous()) Fail("a reshaped array must be contiguous");
    CopyFeatures(
        context, inputs[0],
        Reinterpreted(outputs[0], outputs[0].dtype(), inputs[0].shape()));
  }

  Values Jvp(Backend& backend, const Values& /*primals*/,
             const Values& tangents) const override {
    return backend.Apply(shared_from_this(), tangents);
  }

  Values Vjp(Backend& backend, const Values& /*primals*/,
             const Values& cotangents,
             const std::vector<bool>& /*wanted*/) const override {
    return backend.Apply(
        std::make_shared<ReshapeFunction>(outputs()[0], inputs()[0]),
        cotangents);
  }

  FunctionPtr Batched(const std::vector<bool>& /*batched*/,
                      int64_t size) const override {
    return std::make_shared<ReshapeFunction>(WithSamples(inputs()[0], size),
                                             WithSamples(outputs()[0], size));
  }

 private:
  std::string Name() const override { return "reshape"; }
};

}  // namespace

ValueWithSpec Apply(Backend& backend, const FunctionPtr& function,
                    const std::vector<ValueWithSpec>& inputs) {
  Values values;
  for (const ValueWithSpec& input : inputs) values.push_back(input.value);
  return {backend.Apply(function, values)[0], function->outputs()[0]};
}

ValueWithSpec ApplyFormula(Backend& backend,
                           const std::vector<ValueWithSpec>& terms, Op op,
                           ArraySpec out, double factor) {
  Formula formula{
      .inputs = {}, .outputs = {std::move(out)}, .ops = {}, .factor = factor};
  for (const ValueWithSpec& term : terms) {
    formula.ops.push_back(formula.ops.empty() ? Op::kMul : op);
    formula.inputs.push_back(term.spec);
  }
  return Apply(backend, std::make_shared<ReduceFunction>(std::move(formula)),
               terms);
}

ValueWithSpec Reshape(Backend& backend, const ValueWithSpec& input,
                      Shape features) {
  ArraySpec out = input.spec;
  out.features = std::move(features);
  return Apply(backend, std::make_shared<ReshapeFunction>(input.spec, out),
               {input});
}

}  // namespace edgefold::internal
