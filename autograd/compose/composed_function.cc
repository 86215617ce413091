#include "autograd/compose/composed_function.h"

#include <any>

#include "kernels/layout/strided.h"

namespace edgefold::internal {
namespace {

// A Backend whose Values are Arrays. It runs kernels and records nothing.
class PlainBackend final : public Backend {
 public:
  PlainBackend(const Context& context, const Graph& graph)
      : context_(context), graph_(graph) {}

  Values Apply(const FunctionPtr& function, const Values& inputs) override {
    std::vector<TensorView> views;
    views.reserve(inputs.size());
    for (const Value& input : inputs)
      views.push_back(std::any_cast<Array>(input));
    const std::vector<Array> results =
        function->Forward(context_, graph_, views);
    // Braces would make a list of the two iterators.
    return Values(results.begin(), results.end());
  }

  Value Add(const Value& a, const Value& b) override {
    return AddFeatures(context_, std::any_cast<Array>(a),
                       std::any_cast<Array>(b));
  }

 private:
  const Context& context_;
  const Graph& graph_;
};

}  // namespace

const Program& ComposedFunction::program() const {
  return program_.Get([&] {
    return Program(inputs().size(),
                   [&](Backend& backend, const Values& values) {
                     return Compose(backend, values);
                   });
  });
}

void ComposedFunction::ForwardInto(const Context& context, const Graph& graph,
                                   std::span<const TensorView> inputs,
                                   std::span<const TensorView> outputs) const {
  CheckArguments(graph, this->inputs(), inputs, this->outputs(), outputs);
  Values arrays;
  for (const TensorView& input : inputs)
    arrays.emplace_back(Array(input, nullptr));
  PlainBackend backend(context, graph);
  const Values results = program().Run(backend, arrays);
  for (size_t i = 0; i < outputs.size(); ++i) {
    CopyFeatures(context, std::any_cast<Array>(results[i]), outputs[i]);
  }
}

}  // namespace edgefold::internal
