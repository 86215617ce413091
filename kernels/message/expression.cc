#include "kernels/message/expression.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

std::string TextOf(Domain domain) {
  return AxisName(domain.axis, domain.table);
}

std::string OperationOf(const Node& node) {
  const std::string_view reducer = NameOf(node.reducer);
  const std::string shape = ShapeString(node.shape);
  const std::string_view absorbing = node.absorbing ? "absorbing_" : "";
  switch (node.kind) {
    case Kind::kInput:
      return Concat("input ", node.axis);
    case Kind::kConstant:
      return "constant " + RealString(node.number);
    case Kind::kElementwise:
      return std::string(NameOf(node.function));
    case Kind::kReshape:
      return "reshape " + shape;
    case Kind::kBroadcast:
      return "broadcast " + shape;
    case Kind::kReduceFeatures:
      return Concat("reduce_features ", reducer, " ", shape);
    case Kind::kSlice:
    case Kind::kPad:
      return Concat(node.kind == Kind::kSlice ? "slice " : "pad ", node.axis,
                    " ", node.start, " ", node.step, " ", shape);
    case Kind::kConcat:
      return Concat("concat ", node.axis);
    case Kind::kTranspose:
      return "transpose";
    case Kind::kMatmul:
      return Concat(absorbing, "matmul");
    case Kind::kOuter:
      return Concat(absorbing, "outer");
    case Kind::kSurrogate:
      return "surrogate";
    case Kind::kGather:
      return "gather";
    case Kind::kReduce:
      return Concat("reduce ", reducer, " ", TextOf(node.from), " ",
                    TextOf(node.domain));
    case Kind::kWinners:
      return "winners";
    case Kind::kWon:
      return "won";
    case Kind::kOtherProducts:
      return "other_products";
    case Kind::kDropout:
      return Concat("dropout ", RealString(node.number), " ", shape);
  }
  return {};
}

}  // namespace

DType Expression::wide_type() const {
  const auto is_double = [](const ArraySpec& spec) {
    return spec.dtype == kFloat64;
  };
  return std::ranges::any_of(inputs, is_double) ||
                 std::ranges::any_of(outputs, is_double)
             ? kFloat64
             : kFloat32;
}

const char* NameOf(Reducer reducer) {
  constexpr const char* kNames[] = {"sum", "mean", "max",
                                    "min", "prod", "none"};
  return kNames[static_cast<int>(reducer)];
}

std::string ToText(const Node& node) {
  std::string text = OperationOf(node);
  for (const int operand : node.operands) text += Concat(" %", operand);
  return text;
}

std::vector<bool> LiveNodes(const std::vector<Node>& nodes,
                            const std::vector<int>& roots, bool by_value) {
  std::vector<bool> live(nodes.size());
  for (const int root : roots) live[root] = true;
  for (size_t n = nodes.size(); n-- > 0;) {
    if (!live[n]) continue;
    for (const int operand : nodes[n].operands) {
      live[operand] = true;
      if (by_value && nodes[n].kind == Kind::kSurrogate) break;
    }
  }
  return live;
}

void DropUnusedNodes(Expression& expression) {
  std::vector<Node> all = std::exchange(expression.nodes, {});
  const std::vector<bool> live =
      LiveNodes(all, expression.output_nodes, /*by_value=*/false);
  std::vector<int> ids(all.size());
  for (size_t n = 0; n < all.size(); ++n) {
    if (!live[n]) continue;
    ids[n] = static_cast<int>(expression.nodes.size());
    for (int& operand : all[n].operands) operand = ids[operand];
    expression.nodes.push_back(std::move(all[n]));
  }
  for (int& node : expression.output_nodes) node = ids[node];
}

std::vector<int> DropUnusedInputs(Expression& expression, size_t count) {
  std::vector<bool> used(expression.inputs.size());
  // The first input in a table's domain says how many rows the table has.
  const auto use_table = [&](int table) {
    if (table >= 0) used[FirstInTable(expression.inputs, table)] = true;
  };
  for (const Node& node : expression.nodes) {
    if (node.kind == Kind::kInput) used[node.axis] = true;
    use_table(node.domain.table);
    use_table(node.from.table);
  }
  for (const ArraySpec& spec : expression.outputs) use_table(spec.table);
  std::vector<int> kept;
  std::vector<ArraySpec> inputs;
  std::vector<int64_t> numbers(used.size());
  for (size_t i = 0; i < used.size(); ++i) {
    if (!used[i] && i < count) continue;
    numbers[i] = std::ssize(kept);
    kept.push_back(static_cast<int>(i));
    inputs.push_back(std::move(expression.inputs[i]));
  }
  expression.inputs = std::move(inputs);
  for (Node& node : expression.nodes) {
    if (node.kind == Kind::kInput) node.axis = numbers[node.axis];
  }
  return kept;
}

int BaseOf(const std::vector<Node>& nodes, int node) {
  while (nodes[node].kind == Kind::kReshape ||
         nodes[node].kind == Kind::kSurrogate) {
    node = nodes[node].operands[0];
  }
  return node;
}

bool IsDegrees(const std::vector<Node>& nodes, int node) {
  const Node& sum = nodes[node];
  if (sum.kind != Kind::kReduce || sum.reducer != Reducer::kSum ||
      sum.domain == kShared || sum.operands.size() > 1) {
    return false;
  }
  const Node& term = nodes[sum.operands[0]];
  return term.kind == Kind::kConstant && term.number == 1;
}

std::array<std::vector<bool>, 2> WaysToKeep(const std::vector<Node>& nodes) {
  constexpr int64_t kLeastNarrowing = 4;
  std::vector<bool> is_sum(nodes.size());
  std::vector<bool> follows(nodes.size());
  for (size_t n = 0; n < nodes.size(); ++n) {
    const Node& node = nodes[n];
    if (node.domain != kEdges || node.size() == 0) continue;
    is_sum[n] = node.kind == Kind::kReduceFeatures &&
                node.size() * kLeastNarrowing <= nodes[node.operands[0]].size();
    const auto leads_here = [&](int operand) {
      return follows[BaseOf(nodes, operand)] &&
             nodes[operand].size() == node.size();
    };
    follows[n] = is_sum[n] || (node.kind == Kind::kElementwise &&
                               std::ranges::any_of(node.operands, leads_here));
  }
  return {follows, is_sum};
}

int64_t ScalarsOnEdges(const std::vector<Node>& nodes,
                       const std::vector<int>& kept) {
  int64_t scalars = 0;
  for (const int n : kept)
    scalars += nodes[n].domain == kEdges ? nodes[n].size() : 0;
  return scalars;
}

AxisSplit SplitAt(const Shape& shape, int64_t axis) {
  const std::span sizes(shape);
  return {NumElements(sizes.first(axis)), shape[axis],
          NumElements(sizes.subspan(axis + 1))};
}

Shape WithRank(Shape shape, size_t ndim) {
  if (shape.size() < ndim) shape.insert(shape.begin(), ndim - shape.size(), 1);
  return shape;
}

}  // namespace edgefold::internal
