#include "autograd/rules/residuals.h"

#include <algorithm>
#include <vector>

#include "autograd/rules/differentiate.h"

namespace edgefold::internal {
namespace {

void AddResidual(Expression& expression, int n) {
  const Node& node = expression.nodes[n];
  const bool wins = node.kind == Kind::kWinners;
  expression.outputs.push_back(
      {wins ? "winners" : "a residual", node.domain.axis, node.shape,
       wins ? kInt32 : expression.wide_type(),
       wins ? ArrayKind::kWinners : ArrayKind::kFeatures});
  expression.output_nodes.push_back(n);
}

// Adds a node for the winners of each max and min.
Expression WithWinners(const Expression& expression) {
  Expression result = expression;
  for (int n = 0; n < std::ssize(expression.nodes); ++n) {
    const Node& node = expression.nodes[n];
    if (node.kind == Kind::kReduce &&
        (node.reducer == Reducer::kMax || node.reducer == Reducer::kMin)) {
      result.nodes.push_back({.kind = Kind::kWinners,
                              .domain = node.domain,
                              .shape = node.shape,
                              .operands = {n}});
    }
  }
  return result;
}

// Marks the values on the nodes that the forward pass has at hand.
void MarkValuesOnNodes(const std::vector<Node>& nodes,
                       std::vector<bool>& is_offered) {
  std::vector<bool> is_gathered(nodes.size());
  for (const Node& node : nodes) {
    if (node.IsPlainGather())
      is_gathered[BaseOf(nodes, node.operands[0])] = true;
  }
  for (int n = 0; n < std::ssize(nodes); ++n) {
    const Node& node = nodes[n];
    if ((node.domain != kSources && node.domain != kDestinations) ||
        node.size() == 0 || node.kind == Kind::kInput ||
        node.kind == Kind::kGather || IsDegrees(nodes, n)) {
      continue;
    }
    is_offered[n] = is_gathered[n] || node.kind == Kind::kReduce ||
                    node.kind == Kind::kWinners || node.kind == Kind::kMatmul;
  }
}

// Offers the gradients these nodes as residuals, and returns those that they
// read.
std::vector<int> NodesThatGradientsRead(Expression offer,
                                        const std::vector<bool>& is_offered) {
  const std::vector<bool> given(offer.outputs.size(), true);
  for (int n = 0; n < std::ssize(is_offered); ++n) {
    if (is_offered[n]) AddResidual(offer, n);
  }
  std::vector<bool> wanted;
  wanted.reserve(offer.inputs.size());
  for (const ArraySpec& spec : offer.inputs)
    wanted.push_back(spec.kind == ArrayKind::kFeatures);
  const Expression gradients = VjpOf(offer, given, wanted).expression;
  const std::vector<bool> is_read =
      LiveNodes(gradients.nodes, gradients.output_nodes, /*by_value=*/true);
  std::vector<int> read;
  for (size_t n = 0; n < is_read.size(); ++n) {
    const Node& node = gradients.nodes[n];
    const int64_t output = node.axis - std::ssize(offer.inputs);
    if (is_read[n] && node.kind == Kind::kInput &&
        output >= std::ssize(given) && output < std::ssize(offer.outputs))
      read.push_back(offer.output_nodes[output]);
  }
  return read;
}

}  // namespace

Expression WithResidualOutputs(const Expression& expression) {
  Expression result = WithWinners(expression);
  const std::vector<Node>& nodes = result.nodes;
  auto [with_followers, only_sums] = WaysToKeep(nodes);
  MarkValuesOnNodes(nodes, with_followers);
  MarkValuesOnNodes(nodes, only_sums);
  std::vector<int> read = NodesThatGradientsRead(result, with_followers);
  if (only_sums != with_followers) {
    const std::vector<int> other = NodesThatGradientsRead(result, only_sums);
    if (ScalarsOnEdges(nodes, other) < ScalarsOnEdges(nodes, read))
      read = other;
  }
  int64_t scalars = 0;
  for (const int n : read) {
    if (scalars + ScalarsOnEdges(nodes, {n}) > kMostKeptScalars) continue;
    scalars += ScalarsOnEdges(nodes, {n});
    AddResidual(result, n);
  }
  DropUnusedNodes(result);
  return result;
}

}  // namespace edgefold::internal
