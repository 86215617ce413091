#include "kernels/message/builder.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

namespace edgefold::internal {
namespace {

// Adds a node whose operands are in one domain, or are shared.
Symbol AddInDomainOf(const std::vector<Symbol>& operands, Node node) {
  node.domain = kShared;
  node.operands.clear();
  for (const Symbol& operand : operands) {
    node.operands.push_back(operand.id());
    if (operand->domain != kShared) node.domain = operand->domain;
  }
  return operands.front().builder().Add(std::move(node));
}

Shape BroadcastShapes(const std::vector<Symbol>& operands) {
  Shape shape;
  for (const Symbol& operand : operands) {
    shape = WithRank(shape, operand->shape.size());
    const Shape own = WithRank(operand->shape, shape.size());
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] != 1) shape[axis] = own[axis];
    }
  }
  return shape;
}

std::optional<double> FoldConstants(Elementwise function,
                                    const std::vector<Symbol>& operands) {
  for (const Symbol& operand : operands) {
    if (operand->kind != Kind::kConstant) return std::nullopt;
  }
  const double x = operands.front()->number;
  const double y = operands.back()->number;
  if (function == Elementwise::kNeg) return -x;
  if (function == Elementwise::kSub) return x - y;
  return std::nullopt;
}

// For * and /, one of whose operands may be a number.
bool Absorbs(Symbol x, Symbol y) {
  return (x.id() >= 0 ? x : y).builder().absorbs;
}

}  // namespace

Builder Builder::WithInputsOf(const Expression& model) {
  Builder builder(model.is_literal);
  builder.expression_.inputs = model.inputs;
  return builder;
}

Symbol Builder::Input(const ArraySpec& spec) {
  expression_.inputs.push_back(spec);
  return Add({.kind = Kind::kInput,
              .domain = DomainOf(spec),
              .shape = spec.features,
              .axis = std::ssize(expression_.inputs) - 1});
}

Symbol Builder::Constant(double number) {
  return Add({.kind = Kind::kConstant, .number = number});
}

Symbol Builder::Add(Node node) {
  const auto [found, is_new] =
      ids_.try_emplace(ToText(node), static_cast<int>(nodes_.size()));
  if (is_new) nodes_.push_back(std::move(node));
  return {this, found->second};
}

Symbol Builder::Copy(const Node& node, const std::vector<Symbol>& operands) {
  const Symbol first = operands.empty() ? Symbol() : operands[0];
  const Symbol second = operands.size() < 2 ? Symbol() : operands[1];
  switch (node.kind) {
    case Kind::kElementwise:
      return Apply(node.function, operands);
    case Kind::kReshape:
      return Reshape(first, node.shape);
    case Kind::kBroadcast:
      return Broadcast(first, node.shape);
    case Kind::kSurrogate:
      return Surrogate(first, second);
    case Kind::kGather:
      return Gather(first, second);
    case Kind::kReduceFeatures:
    case Kind::kSlice:
    case Kind::kPad:
    case Kind::kConcat:
    case Kind::kTranspose:
    case Kind::kMatmul:
    case Kind::kOuter:
      return AddInDomainOf(operands, node);
    default:
      Node copy = node;
      std::ranges::transform(operands, copy.operands.begin(), &Symbol::id);
      return Add(std::move(copy));
  }
}

std::vector<Symbol> Builder::CopyAll(const Expression& expression) {
  std::vector<Symbol> copies;
  copies.reserve(expression.nodes.size());
  for (const Node& node : expression.nodes)
    copies.push_back(Copy(node, OperandsOf(node, copies)));
  return copies;
}

std::vector<Symbol> OperandsOf(const Node& node,
                               const std::vector<Symbol>& symbols) {
  std::vector<Symbol> operands;
  operands.reserve(node.operands.size());
  for (const int operand : node.operands) operands.push_back(symbols[operand]);
  return operands;
}

void Builder::Output(ArraySpec spec, Symbol value) {
  expression_.output_nodes.push_back(Broadcast(value, spec.features).id());
  expression_.outputs.push_back(std::move(spec));
}

Expression Builder::Finish() {
  Expression result = expression_;
  result.nodes.assign(nodes_.begin(), nodes_.end());
  DropUnusedNodes(result);
  return result;
}

Symbol Apply(Elementwise function, std::vector<Symbol> operands) {
  Builder& builder =
      std::ranges::max_element(operands, {}, &Symbol::id)->builder();
  for (Symbol& operand : operands) {
    if (operand.id_ == Symbol::kNumber)
      operand = builder.Constant(operand.number_);
  }
  if (const auto folded = FoldConstants(function, operands))
    return builder.Constant(*folded);
  // Broadcasting is put off, since the next operation often does it for free.
  const Shape shape = BroadcastShapes(operands);
  for (Symbol& operand : operands) {
    if (operand->kind == Kind::kBroadcast) operand = operand.operand(0);
  }
  return Broadcast(AddInDomainOf(operands, {.kind = Kind::kElementwise,
                                            .shape = BroadcastShapes(operands),
                                            .function = function}),
                   shape);
}

Symbol operator+(Symbol x, Symbol y) {
  if (!x || !y) return x ? x : y;
  return symbolic::Add(x, y);
}

Symbol operator-(Symbol x, Symbol y) { return symbolic::Sub(x, y); }

Symbol operator*(Symbol x, Symbol y) {
  return Absorbs(x, y) ? symbolic::AbsorbingMul(x, y) : symbolic::Mul(x, y);
}

Symbol operator/(Symbol x, Symbol y) {
  return Absorbs(x, y) ? symbolic::AbsorbingDiv(x, y) : symbolic::Div(x, y);
}

Symbol operator-(Symbol x) {
  return x->Is(Elementwise::kNeg) ? x.operand(0) : symbolic::Neg(x);
}

Symbol Reshape(Symbol x, Shape shape) {
  if (x->kind == Kind::kReshape) x = x.operand(0);
  if (x->shape == shape) return x;
  if (x->kind == Kind::kBroadcast && x.operand(0)->size() == 1)
    return Broadcast(Reshape(x.operand(0), {}), std::move(shape));
  return AddInDomainOf({x},
                       {.kind = Kind::kReshape, .shape = std::move(shape)});
}

Symbol Broadcast(Symbol x, Shape shape) {
  if (x->kind == Kind::kBroadcast) x = x.operand(0);
  if (x->size() == NumElements(shape) && x->size() > 0)
    return Reshape(x, std::move(shape));
  if (x->shape == shape) return x;
  return AddInDomainOf({x},
                       {.kind = Kind::kBroadcast, .shape = std::move(shape)});
}

Symbol ReduceFeatures(Reducer reducer, Symbol x, Shape shape) {
  if (x->shape == shape) return x;
  return AddInDomainOf({x}, {.kind = Kind::kReduceFeatures,
                             .shape = std::move(shape),
                             .reducer = reducer});
}

Symbol Slice(Symbol x, int64_t axis, int64_t start, int64_t step,
             int64_t count) {
  if (count == x->shape[axis] && step == 1) return x;
  Shape shape = x->shape;
  shape[axis] = count;
  return AddInDomainOf({x}, {.kind = Kind::kSlice,
                             .shape = std::move(shape),
                             .axis = axis,
                             .start = start,
                             .step = count == 1 ? 1 : step});
}

Symbol Pad(Symbol x, int64_t axis, int64_t start, int64_t step, int64_t size) {
  Shape shape = x->shape;
  shape[axis] = size;
  return AddInDomainOf({x}, {.kind = Kind::kPad,
                             .shape = std::move(shape),
                             .axis = axis,
                             .start = start,
                             .step = step});
}

Symbol Join(const std::vector<Symbol>& parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  Shape shape = parts[0]->shape;
  shape[axis] = 0;
  for (const Symbol& part : parts) shape[axis] += part->shape[axis];
  return AddInDomainOf(
      parts, {.kind = Kind::kConcat, .shape = std::move(shape), .axis = axis});
}

Symbol Transpose(Symbol x) {
  const Shape& shape = x->shape;
  Shape swapped = {shape[0], shape[2], shape[1]};
  if (shape[1] == 1 || shape[2] == 1) return Reshape(x, std::move(swapped));
  if (x->kind == Kind::kTranspose) return x.operand(0);
  // There are seldom as many matrices as edges that read them.
  if (x->kind == Kind::kGather) {
    return Gather(Transpose(x.operand(0)),
                  x->IsPlainGather() ? Symbol() : x.operand(1));
  }
  return AddInDomainOf({x},
                       {.kind = Kind::kTranspose, .shape = std::move(swapped)});
}

Symbol Matmul(Symbol a, Symbol b, bool absorbing) {
  Shape shape = {a->shape[0], a->shape[1], b->shape[2]};
  return AddInDomainOf({a, b}, {.kind = Kind::kMatmul,
                                .shape = std::move(shape),
                                .absorbing = absorbing});
}

Symbol Outer(Symbol a, Symbol b, bool absorbing) {
  Shape shape = {a->shape[0], a->shape[2], b->shape[2]};
  return AddInDomainOf({a, b}, {.kind = Kind::kOuter,
                                .shape = std::move(shape),
                                .absorbing = absorbing});
}

Symbol Surrogate(Symbol value, Symbol derivative) {
  std::vector<Symbol> operands = {value};
  if (derivative) operands.push_back(derivative);
  return AddInDomainOf(operands,
                       {.kind = Kind::kSurrogate, .shape = value->shape});
}

Symbol Gather(Symbol x, Symbol map) {
  if (x->domain == kShared) return x;
  if (x->kind == Kind::kBroadcast)
    return Broadcast(Gather(x.operand(0), map), x->shape);
  Node node{.kind = Kind::kGather,
            .domain = map ? map->domain : kEdges,
            .shape = x->shape,
            .operands = {x.id()}};
  if (map) node.operands.push_back(map.id());
  return x.builder().Add(std::move(node));
}

Symbol Reduce(Reducer reducer, Symbol x, Domain to, Domain from, Symbol map) {
  if (x->kind == Kind::kBroadcast && x->size() > 0 && reducer == Reducer::kSum)
    return Broadcast(Reduce(reducer, x.operand(0), to, from, map), x->shape);
  Node node{.kind = Kind::kReduce,
            .domain = to,
            .shape = x->shape,
            .operands = {x.id()},
            .reducer = reducer,
            .from = from};
  if (map) node.operands.push_back(map.id());
  return x.builder().Add(std::move(node));
}

Symbol OnEdges(Symbol x) { return x->domain == kEdges ? x : Gather(x); }

Symbol DropoutFactors(Symbol seed, double rate, Shape shape) {
  return seed.builder().Add({.kind = Kind::kDropout,
                             .domain = kEdges,
                             .shape = std::move(shape),
                             .operands = {seed.id()},
                             .number = rate});
}

Symbol Unreshaped(Symbol x) {
  return x->kind == Kind::kReshape ? x.operand(0) : x;
}

Symbol SumTo(Symbol x, const Shape& shape) {
  return Reshape(
      ReduceFeatures(Reducer::kSum, x, WithRank(shape, x->shape.size())),
      shape);
}

Symbol Degrees(Builder& builder, Domain domain) {
  return Reduce(Reducer::kSum, builder.Constant(1), domain);
}

Symbol EdgeSoftmax(Symbol scores) {
  using namespace symbolic;  // NOLINT(google-build-using-namespace)
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Symbol top = Surrogate(Reduce(Reducer::kMax, scores));
  // Adding top - top turns +inf into NaN, and with it every weight of the row.
  const Symbol powers =
      Exp(scores - Gather(Where(Equal(top, -kInfinity), 0, top + (top - top))));
  const Symbol total = Reduce(Reducer::kSum, powers);
  // The product absorbs, so that no derivative passes through a masked edge.
  return AbsorbingMul(powers, Gather(Where(Equal(total, 0), 0, Div(1, total))));
}

}  // namespace edgefold::internal
