#include "autograd/function.h"

#include <cstddef>
#include <variant>

namespace edgefold::internal {
namespace {

// A Backend that computes nothing, but notes which primals a rule reads. Each
// primal is passed to the rule as its own index.
class UsageProbe final : public Backend {
 public:
  explicit UsageProbe(size_t primals) : used_(primals) {}

  Values Apply(const FunctionPtr& function, const Values& inputs) override {
    for (const Value& input : inputs) Note(input);
    return Values(function->num_results(), std::monostate());
  }

  Value Add(const Value& a, const Value& b) override {
    Note(a);
    Note(b);
    return std::monostate();
  }

  const std::vector<bool>& used() const { return used_; }

 private:
  void Note(const Value& value) {
    if (const auto* index = std::any_cast<size_t>(&value)) used_[*index] = true;
  }

  std::vector<bool> used_;
};

}  // namespace

const std::string& Function::Signature() const {
  return signature_.Get([&] {
    std::string text = Name();
    for (const auto& spec : inputs()) text += " " + internal::Signature(spec);
    text += " ->";
    for (const auto& spec : outputs()) text += " " + internal::Signature(spec);
    return text;
  });
}

std::vector<Array> Function::Forward(const Context& context, const Graph& graph,
                                     std::span<const TensorView> inputs) const {
  std::vector<Array> results;
  try {
    results.reserve(outputs().size());
    for (const ArraySpec& spec : outputs()) {
      results.push_back(
          Array::Empty(FullShape(graph, spec, this->inputs(), inputs),
                       spec.dtype, graph.device(), context));
    }
  } catch (const std::exception& error) {
    TellOtherRanks(error);
    throw;
  }
  ForwardInto(context, graph, inputs,
              std::vector<TensorView>(results.begin(), results.end()));
  return results;
}

const std::vector<bool>& Function::PrimalsToSave(
    const std::vector<bool>& wanted) const {
  return primals_to_save_.Get(wanted, [&] {
    Values primals(inputs().size() + outputs().size());
    for (size_t i = 0; i < primals.size(); ++i) primals[i] = i;
    UsageProbe probe(primals.size());
    Vjp(probe, primals, Values(num_results(), std::monostate()), wanted);
    return probe.used();
  });
}

ArraySpec WithSamples(ArraySpec spec, int64_t size) {
  spec.features.insert(spec.features.begin(), size);
  return spec;
}

Value Accumulate(Backend& backend, const Value& a, const Value& b) {
  if (!a.has_value()) return b;
  return b.has_value() ? backend.Add(a, b) : a;
}

}  // namespace edgefold::internal
