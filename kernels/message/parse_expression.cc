#include "kernels/message/parse_expression.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/attention/attention_spec.h"
#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

size_t ArityOf(Elementwise function) {
  constexpr size_t kArities[] = {
#define EDGEFOLD_ARITY(name, arity, ...) arity,
      EDGEFOLD_ELEMENTWISE(EDGEFOLD_ARITY)
#undef EDGEFOLD_ARITY
  };
  return kArities[static_cast<int>(function)];
}

// The part of a node that the first word of its text gives.
Node NodeNamed(std::string_view word) {
  using enum Kind;
  static const auto* const kNodes = new std::map<std::string_view, Node>{
#define EDGEFOLD_NODE(name, ...) \
  {#name, {.kind = kElementwise, .function = Elementwise::k##name}},
      EDGEFOLD_ELEMENTWISE(EDGEFOLD_NODE)
#undef EDGEFOLD_NODE
          {"input", {kInput}},
      {"constant", {kConstant}},
      {"reshape", {kReshape}},
      {"broadcast", {kBroadcast}},
      {"reduce_features", {kReduceFeatures}},
      {"slice", {kSlice}},
      {"pad", {kPad}},
      {"concat", {kConcat}},
      {"transpose", {kTranspose}},
      {"matmul", {kMatmul}},
      {"absorbing_matmul", {.kind = kMatmul, .absorbing = true}},
      {"outer", {kOuter}},
      {"absorbing_outer", {.kind = kOuter, .absorbing = true}},
      {"surrogate", {kSurrogate}},
      {"gather", {kGather}},
      {"reduce", {kReduce}},
      {"winners", {kWinners}},
      {"won", {kWon}},
      {"other_products", {kOtherProducts}},
      {"dropout", {kDropout}}};
  const auto found = kNodes->find(word);
  if (found == kNodes->end()) Fail("there is no operation '", word, "'");
  return found->second;
}

void ReadSettings(TextReader& text, Node& node) {
  using enum Kind;
  const auto is = [&](auto... kinds) { return ((node.kind == kinds) || ...); };
  if (is(kReduceFeatures, kReduce)) node.reducer = ParseReducer(text.Word());
  if (is(kInput, kSlice, kPad, kConcat)) node.axis = text.Integer();
  if (is(kSlice, kPad)) {
    node.start = text.Integer();
    node.step = text.Integer();
  }
  if (is(kConstant, kDropout)) node.number = text.Real();
  if (is(kReshape, kBroadcast, kReduceFeatures, kSlice, kPad, kDropout))
    node.shape = text.ReadShape();
  if (is(kReduce)) {
    node.from = text.ReadDomain();
    node.domain = text.ReadDomain();
  }
}

std::vector<int> ReadNodeNumbers(TextReader& text,
                                 const Expression& expression) {
  std::vector<int> numbers;
  while (text.Take("%")) {
    const int64_t number = text.Integer();
    if (number < 0 || number >= std::ssize(expression.nodes))
      Fail("%", number, " is used before it is defined");
    numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

ArrayKind KindOf(const Expression& expression, const Node& node) {
  if (node.kind == Kind::kInput) return expression.inputs[node.axis].kind;
  return node.kind == Kind::kWinners ? ArrayKind::kWinners
                                     : ArrayKind::kFeatures;
}

bool BroadcastsTo(const Shape& from, const Shape& to) {
  return std::ranges::equal(
      WithRank(from, to.size()), to,
      [](int64_t own, int64_t wanted) { return own == 1 || own == wanted; });
}

bool DifferOnlyOn(int64_t axis, Shape a, const Shape& b) {
  if (a.size() != b.size() || axis < 0 || axis >= std::ssize(a)) return false;
  a[axis] = b[axis];
  return a == b;
}

// Whether the node's slice of a row of shape `whole` has the shape `part`.
bool SliceFits(const Node& node, const Shape& whole, const Shape& part) {
  if (!DifferOnlyOn(node.axis, whole, part)) return false;
  const int64_t size = whole[node.axis];
  const int64_t count = part[node.axis];
  if (count == 0) return true;
  if (node.start < 0 || node.start >= size || node.step == 0) return false;
  if (count == 1) return node.step == 1;
  return count - 1 <= (node.step > 0 ? (size - 1 - node.start) / node.step
                                     : node.start / -node.step);
}

// Gives a node its shape and domain. Each method returns whether the node's
// operands and settings fit.
class Typing {
 public:
  Typing(const Expression& expression, Node& node)
      : expression_(expression), node_(node) {}

  bool Run() {
    switch (node_.kind) {
      case Kind::kInput:
        return Input();
      case Kind::kConstant:
        return node_.operands.empty();
      case Kind::kGather:
        return Gather();
      case Kind::kReduce:
        return Reduce();
      case Kind::kWinners:
        return Takes({ArrayKind::kFeatures}) && at(0).kind == Kind::kReduce &&
               (at(0).reducer == Reducer::kMax ||
                at(0).reducer == Reducer::kMin) &&
               Gives(kDestinations, at(0).shape);
      case Kind::kWon:
        return Takes({ArrayKind::kWinners}) && Gives(kEdges, at(0).shape);
      case Kind::kDropout:
        CheckDropout(node_.number);
        return Takes({ArrayKind::kSeed}) && Gives(kEdges, node_.shape);
      case Kind::kOtherProducts:
        node_.domain = kEdges;
        return TakesOneDomain() && AllHaveOneShape();
      default:
        return TakesOneDomain() && WithinRows();
    }
  }

 private:
  size_t count() const { return node_.operands.size(); }
  const Node& at(size_t i) const {
    return expression_.nodes[node_.operands[i]];
  }

  bool Takes(const std::vector<ArrayKind>& kinds) const {
    return std::ranges::equal(node_.operands, kinds, {}, [&](int n) {
      return KindOf(expression_, expression_.nodes[n]);
    });
  }

  bool Gives(Domain domain, const Shape& shape) {
    node_.domain = domain;
    node_.shape = shape;
    return true;
  }

  bool TakesOneDomain() {
    for (size_t i = 0; i < count(); ++i) {
      if (at(i).domain == kShared) continue;
      if (node_.domain != kShared && node_.domain != at(i).domain) return false;
      node_.domain = at(i).domain;
    }
    return count() > 0 && Takes(std::vector(count(), ArrayKind::kFeatures));
  }

  bool AllHaveOneShape() {
    node_.shape = at(0).shape;
    return std::ranges::all_of(node_.operands, [&](int n) {
      return expression_.nodes[n].shape == node_.shape;
    });
  }

  bool Input() {
    if (count() > 0 || node_.axis < 0 ||
        node_.axis >= std::ssize(expression_.inputs)) {
      return false;
    }
    const ArraySpec& spec = expression_.inputs[node_.axis];
    return Gives(DomainOf(spec), spec.features);
  }

  // Whether each edge has an id in the domain. It has a label only if an array
  // is on the labels, since only then does a call check that the graph has any.
  bool IsEnd(Domain domain) const {
    const auto has = [&](const std::vector<ArraySpec>& specs) {
      return std::ranges::count(specs, domain, DomainOf) > 0;
    };
    return domain == kSources || domain == kDestinations ||
           (domain == Domain{Axis::kLabel} &&
            (has(expression_.inputs) || has(expression_.outputs)));
  }

  bool IsTable(Domain domain) const {
    return domain.table >= 0 && FirstInTable(expression_.inputs, domain.table) <
                                    expression_.inputs.size();
  }

  bool Gather() {
    if (Takes({ArrayKind::kFeatures}))
      return IsEnd(at(0).domain) && Gives(kEdges, at(0).shape);
    return Takes({ArrayKind::kFeatures, ArrayKind::kMap}) &&
           IsTable(at(0).domain) && Gives(at(1).domain, at(0).shape);
  }

  bool Reduce() {
    const Domain from = node_.from;
    const Domain to = node_.domain;
    const bool sums = node_.reducer == Reducer::kSum;
    bool fits = false;
    if (Takes({ArrayKind::kFeatures, ArrayKind::kMap})) {
      fits = sums && IsTable(to) && from == at(1).domain;
    } else if (!Takes({ArrayKind::kFeatures})) {
      return false;
    } else if (to == kShared) {
      fits = sums && (from == kEdges || IsEnd(from) || IsTable(from));
    } else {
      fits = from == kEdges && IsEnd(to) && node_.reducer != Reducer::kNone &&
             (sums || to == kDestinations);
    }
    return fits && (at(0).domain == from || at(0).domain == kShared) &&
           Gives(to, at(0).shape);
  }

  bool WithinRows() {
    const Shape& x = at(0).shape;
    switch (node_.kind) {
      case Kind::kElementwise:
        return count() == ArityOf(node_.function) && Broadcast();
      case Kind::kConcat:
        return Join();
      case Kind::kMatmul:
      case Kind::kOuter:
        return count() == 2 && Product(x, at(1).shape);
      case Kind::kSurrogate:
        return count() <= 2 && at(0).domain == node_.domain &&
               AllHaveOneShape();
      default:
        return count() == 1 && Rearrange(x);
    }
  }

  bool Rearrange(const Shape& x) {
    const Shape& shape = node_.shape;
    switch (node_.kind) {
      case Kind::kReshape:
        return NumElements(x) == node_.size();
      case Kind::kBroadcast:
        return BroadcastsTo(x, shape);
      case Kind::kReduceFeatures:
        return shape.size() == x.size() && BroadcastsTo(shape, x) &&
               (node_.reducer == Reducer::kSum ||
                node_.reducer == Reducer::kMax);
      case Kind::kSlice:
        return SliceFits(node_, x, shape);
      case Kind::kPad:
        return SliceFits(node_, shape, x);
      default:  // A kTranspose.
        return x.size() == 3 && Gives(node_.domain, {x[0], x[2], x[1]});
    }
  }

  bool Broadcast() {
    Shape& shape = node_.shape;
    for (size_t i = 0; i < count(); ++i) {
      shape = WithRank(shape, at(i).shape.size());
      const Shape own = WithRank(at(i).shape, shape.size());
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1) shape[axis] = own[axis];
      }
      if (!BroadcastsTo(own, shape)) return false;
    }
    return true;
  }

  bool Join() {
    node_.shape = at(0).shape;
    for (size_t i = 0; i < count(); ++i) {
      if (!DifferOnlyOn(node_.axis, at(i).shape, node_.shape)) return false;
      if (i > 0) node_.shape[node_.axis] += at(i).shape[node_.axis];
    }
    return true;
  }

  bool Product(const Shape& a, const Shape& b) {
    if (a.size() != 3 || b.size() != 3 || a[0] != b[0]) return false;
    const bool is_outer = node_.kind == Kind::kOuter;
    return a[is_outer ? 1 : 2] == b[1] &&
           Gives(node_.domain, {a[0], a[is_outer ? 2 : 1], b[2]});
  }

  const Expression& expression_;
  Node& node_;
};

}  // namespace

void ParseNode(TextReader& text, Expression& expression) {
  Node node = NodeNamed(text.Word());
  ReadSettings(text, node);
  node.operands = ReadNodeNumbers(text, expression);
  if (!Typing(expression, node).Run() ||
      node.size() > TextReader::kLargestInteger) {
    Fail("the operands of %", expression.nodes.size(), " do not fit it");
  }
  expression.nodes.push_back(std::move(node));
}

void ParseOutputs(TextReader& text, Expression& expression) {
  std::vector<int>& outputs = expression.output_nodes;
  for (const int n : ReadNodeNumbers(text, expression)) {
    if (outputs.size() == expression.outputs.size())
      Fail("there are more values than outputs");
    const Node& node = expression.nodes[n];
    const ArraySpec& spec = expression.outputs[outputs.size()];
    const bool is_features = spec.kind == ArrayKind::kFeatures;
    // Only a max or min can write winners, and only to one array.
    const bool can_be_written =
        is_features ||
        (node.kind == Kind::kWinners && std::ranges::count(outputs, n) == 0);
    const bool has_rows =
        spec.table < 0 ||
        FirstInTable(expression.inputs, spec.table) < expression.inputs.size();
    if (!can_be_written || !has_rows || spec.kind != KindOf(expression, node) ||
        node.shape != spec.features ||
        (node.domain != DomainOf(spec) && node.domain != kShared)) {
      Fail("%", n, " does not fit ", spec.name);
    }
    outputs.push_back(n);
  }
}

}  // namespace edgefold::internal
