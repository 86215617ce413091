#include "autograd/rules/fold.h"

#include <memory>
#include <numeric>
#include <optional>

#include "autograd/rules/attention.h"
#include "autograd/rules/batch.h"
#include "autograd/rules/differentiate.h"
#include "autograd/rules/residuals.h"
#include "kernels/attention/attention_expression.h"
#include "kernels/errors.h"
#include "kernels/launch/run_plan.h"

namespace edgefold::internal {

FoldFunction::FoldFunction(Expression expression, bool saves_residuals,
                           size_t num_residuals)
    : expression_(std::move(expression)),
      num_results_(expression_.outputs.size() - num_residuals),
      saves_residuals_(saves_residuals) {}

std::string FoldFunction::Name() const {
  std::string text = Concat("fold", expression_.is_literal ? " literal" : "",
                            saves_residuals_ ? " saving" : "", " {");
  for (const Node& node : expression_.nodes) text += ToText(node) + "; ";
  text += "return";
  for (size_t o = 0; o < expression_.outputs.size(); ++o) {
    text += Concat(o == num_results_ ? "; keep" : "", " %",
                   expression_.output_nodes[o]);
  }
  return text + "}";
}

const Plan& FoldFunction::plan() const {
  return plan_.Get([&] { return MakePlan(expression_); });
}

void FoldFunction::ForwardInto(const Context& context, const Graph& graph,
                               std::span<const TensorView> inputs,
                               std::span<const TensorView> outputs) const {
  RunPlan(context, graph, plan(), inputs, outputs);
}

FunctionPtr FoldFunction::WithSameResults(Expression expression) const {
  const size_t num_residuals = expression.outputs.size() - num_results_;
  return std::make_shared<FoldFunction>(std::move(expression),
                                        saves_residuals_ && num_residuals == 0,
                                        num_residuals);
}

FunctionPtr FoldFunction::WithResiduals() const {
  if (!saves_residuals_) return shared_from_this();
  const FunctionPtr& full = with_residuals_.Get([&] {
    Expression expression = WithResidualOutputs(expression_);
    return expression.outputs.size() == num_results_
               ? nullptr
               : WithSameResults(std::move(expression));
  });
  return full ? full : shared_from_this();
}

Values FoldFunction::Jvp(Backend& backend, const Values& primals,
                         const Values& tangents) const {
  RuleKey key;
  Values directions;
  for (size_t i = 0; i < inputs().size(); ++i) {
    key.first.push_back(tangents.at(i).has_value() &&
                        inputs()[i].kind == ArrayKind::kFeatures);
    if (key.first.back()) directions.push_back(tangents[i]);
  }
  return ApplyRule(backend, key, primals, directions);
}

Values FoldFunction::Vjp(Backend& backend, const Values& primals,
                         const Values& cotangents,
                         const std::vector<bool>& wanted) const {
  RuleKey key;
  Values directions;
  for (size_t i = 0; i < inputs().size(); ++i)
    key.first.push_back(wanted.at(i) &&
                        inputs()[i].kind == ArrayKind::kFeatures);
  for (size_t o = 0; o < num_results_; ++o) {
    key.second.push_back(cotangents.at(o).has_value());
    if (key.second.back()) directions.push_back(cotangents[o]);
  }
  return ApplyRule(backend, key, primals, directions);
}

Values FoldFunction::ApplyRule(Backend& backend, const RuleKey& key,
                               const Values& primals,
                               const Values& directions) const {
  const bool is_jvp = key.second.empty();
  const size_t num_primals = inputs().size() + outputs().size();
  const Rule& rule = rules_.Get(key, [&] {
    auto [expression, owners] =
        is_jvp ? JvpOf(expression_, num_results_, key.first)
               : VjpOf(expression_, key.second, key.first);
    if (owners.empty()) return Rule();
    std::vector<int> arguments = DropUnusedInputs(expression, num_primals);
    return Rule{std::make_shared<FoldFunction>(std::move(expression)),
                std::move(arguments), std::move(owners)};
  });
  Values derivatives(is_jvp ? num_results_ : inputs().size());
  if (!rule.function) return derivatives;
  Values arguments;
  arguments.reserve(rule.arguments.size());
  for (const size_t number : rule.arguments)
    arguments.push_back(number < num_primals
                            ? primals.at(number)
                            : directions[number - num_primals]);
  Values results = backend.Apply(rule.function, arguments);
  for (size_t i = 0; i < results.size(); ++i)
    derivatives[rule.owners[i]] = std::move(results[i]);
  return derivatives;
}

FunctionPtr FoldFunction::Batched(const std::vector<bool>& batched,
                                  int64_t size) const {
  return batched_.Get({batched, size}, [&] {
    std::optional<Expression> expression =
        BatchedExpression(expression_, batched, size);
    return expression ? WithSameResults(std::move(*expression)) : nullptr;
  });
}

BoundFunction MakeFold(const Expression& expression, const Rewrites& rewrites) {
  if (rewrites.attention) {
    if (IsSoftmax(expression)) return {MakeSoftmax(expression.inputs[0]), {0}};
    if (auto matched = MatchAttention(expression))
      return {MakeAttention(matched->attention), std::move(matched->arguments)};
  }
  std::vector<int> arguments(expression.inputs.size());
  std::iota(arguments.begin(), arguments.end(), 0);
  return {std::make_shared<FoldFunction>(Rewrite(expression, rewrites),
                                         /*saves_residuals=*/true),
          std::move(arguments)};
}

}  // namespace edgefold::internal
