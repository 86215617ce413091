#include "autograd/rules/parse_function.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "autograd/rules/attention.h"
#include "autograd/rules/fold.h"
#include "kernels/errors.h"
#include "kernels/message/parse_expression.h"

namespace edgefold::internal {
namespace {

struct Specs {
  std::vector<ArraySpec> inputs;
  std::vector<ArraySpec> outputs;
};

Specs ReadSpecs(TextReader& text) {
  const auto add = [&](std::vector<ArraySpec>& specs, const char* prefix) {
    ArraySpec spec = text.ReadSpec();
    spec.name = Concat(prefix, specs.size());
    specs.push_back(std::move(spec));
  };
  Specs specs;
  while (!text.Take("->")) add(specs.inputs, "input ");
  while (specs.outputs.empty() || !text.AtEnd()) add(specs.outputs, "output ");
  return specs;
}

FunctionPtr ParseFold(TextReader& text) {
  Expression expression;
  expression.is_literal = text.Take("literal");
  const bool saves_residuals = text.Take("saving");
  text.Expect("{");
  TextReader body(text.Until('}'));
  Specs specs = ReadSpecs(text);
  expression.inputs = std::move(specs.inputs);
  expression.outputs = std::move(specs.outputs);
  std::unordered_set<std::string> known;
  while (!body.Take("return")) {
    ParseNode(body, expression);
    if (!known.insert(ToText(expression.nodes.back())).second)
      Fail("%", known.size(), " repeats an earlier node");
    body.Expect(";");
  }
  ParseOutputs(body, expression);
  const size_t num_results = expression.output_nodes.size();
  if (body.Take("; keep")) ParseOutputs(body, expression);
  const std::span outputs(expression.outputs);
  if (expression.output_nodes.size() != outputs.size())
    Fail("there are more outputs than values");
  if (num_results == 0 ||
      std::ranges::count(outputs.first(num_results), ArrayKind::kWinners,
                         &ArraySpec::kind) > 0) {
    Fail("a fold must return features");
  }
  const size_t num_residuals = outputs.size() - num_results;
  // The signature then differs if the text had such nodes.
  DropUnusedNodes(expression);
  return std::make_shared<FoldFunction>(std::move(expression),
                                        saves_residuals && num_residuals == 0,
                                        num_residuals);
}

// An attention's own inputs come first among those of its derivatives too.
AttentionSpec AttentionOf(Score score, double constant, double dropout,
                          std::span<const ArraySpec> inputs) {
  ByRole<std::optional<ArraySpec>> by_role;
  const auto take = [&](Role role) {
    if (inputs.empty()) return;
    by_role[role] = inputs.front();
    inputs = inputs.subspan(1);
  };
  for (const Role role : {Role::kSource, Role::kDestination, Role::kValues})
    take(role);
  if (score == Score::kGatV2) take(Role::kWeight);
  if (!inputs.empty() && DomainOf(inputs.front()) == kEdges) take(Role::kBias);
  take(Role::kSeed);
  for (const std::optional<ArraySpec>& spec : by_role.values) {
    if (spec && spec->table >= 0) Fail("an attention reads no table");
  }
  return DescribeAttention(score, std::move(by_role), constant, dropout);
}

FunctionPtr ParseAttention(Score score, TextReader& text) {
  text.Expect("(");
  const double constant = text.Real();
  text.Expect(",");
  const double dropout = text.Real();
  text.Expect(")");
  const bool is_backward = text.Take("backward");
  const bool is_derivative = is_backward || text.Take("pushforward");
  std::vector<int64_t> numbers;
  while (is_derivative && text.Take("%")) numbers.push_back(text.Integer());
  const Specs specs = ReadSpecs(text);
  const AttentionSpec attention =
      AttentionOf(score, constant, dropout, specs.inputs);
  if (!is_derivative) {
    const FunctionPtr function = MakeAttention(attention);
    return specs.outputs.size() > 1 ? function->WithResiduals() : function;
  }
  InputSubset subset;
  for (const int64_t i : numbers) {
    if (i < 0 || i >= std::ssize(attention.inputs) ||
        attention.inputs[i].kind != ArrayKind::kFeatures) {
      Fail("input ", i, " has no derivative");
    }
    subset[i] = true;
  }
  if (subset.none()) Fail("a derivative must name its inputs");
  return is_backward ? MakeAttentionBackward(attention, subset)
                     : MakeAttentionPushforward(attention, subset);
}

FunctionPtr ParseSoftmax(bool is_derivative, TextReader& text) {
  const Specs specs = ReadSpecs(text);
  if (specs.inputs.empty() || DomainOf(specs.inputs[0]) != kEdges ||
      specs.inputs[0].kind != ArrayKind::kFeatures) {
    Fail("a softmax takes features on the edges");
  }
  return is_derivative ? MakeSoftmaxDerivative(specs.inputs[0])
                       : MakeSoftmax(specs.inputs[0]);
}

FunctionPtr Parse(TextReader text) {
  const std::string_view op = text.Word();
  if (op == "fold") return ParseFold(text);
  if (op == "softmax") return ParseSoftmax(/*is_derivative=*/false, text);
  if (op == "softmax_derivative")
    return ParseSoftmax(/*is_derivative=*/true, text);
  if (op == "dot_attention") return ParseAttention(Score::kDot, text);
  if (op == "gat_attention") return ParseAttention(Score::kGat, text);
  if (op == "gatv2_attention") return ParseAttention(Score::kGatV2, text);
  Fail("there is no op '", op, "'");
}

}  // namespace

FunctionPtr ParseFunction(std::string_view signature) {
  FunctionPtr function = Parse(TextReader(signature));
  // This checks every part of the text that the parsers above pass over.
  if (function->Signature() != signature)
    Fail("its parts do not agree with each other");
  return function;
}

}  // namespace edgefold::internal
