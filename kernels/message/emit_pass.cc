#include "kernels/message/emit_pass.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "kernels/message/allocate_slots.h"

namespace edgefold::internal {
namespace {

using Code = Instruction::Code;
using Home = Register::Home;

bool IsContiguousSlice(const std::vector<Node>& nodes, const Node& node) {
  return node.kind == Kind::kSlice && node.step == 1 &&
         SplitAt(nodes[node.operands[0]].shape, node.axis).outer == 1;
}

// Adjacent axes of a shape, on all of which each operand either moves or is
// broadcast.
struct Loop {
  int64_t size;
  std::vector<int64_t> steps;  // For each operand.
};

// The fewest loops that cover `shape`, outermost first. There is at least one.
std::vector<Loop> LoopsOver(const Shape& shape,
                            const std::vector<Shape>& operands) {
  std::vector<Loop> loops;
  std::vector<int64_t> covered(operands.size(), 1);
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis], {}};
    bool merges = !loops.empty();
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t size = WithRank(operands[i], shape.size())[axis];
      loop.steps.push_back(size == 1 ? 0 : covered[i]);
      covered[i] *= size;
      merges = merges && (size == 1) == (loops.front().steps[i] == 0);
    }
    if (merges) {
      loops.front().size *= loop.size;
    } else {
      loops.insert(loops.begin(), std::move(loop));
    }
  }
  if (loops.empty()) loops.push_back({1, covered});
  return loops;
}

Register WithSteps(Register reg, PerLoop steps, int64_t offset = 0) {
  reg.steps = steps;
  reg.offset += offset;
  return reg;
}

// It emits every node, and leaves AllocateSlots to drop those that were fused
// into their readers.
class Emitter {
 public:
  Emitter(const Expression& expression, Domain items,
          const std::vector<int>& homes, const std::vector<ArraySpec>& arrays)
      : nodes_(expression.nodes),
        homes_(homes),
        arrays_(arrays),
        wide_(expression.wide_type()),
        values_(nodes_.size()) {
    pass_.items = items;
  }

  Pass Emit(const std::vector<Store>& stores) {
    std::multimap<int, const Store*> stores_after;
    for (const Store& store : stores) {
      stores_after.emplace(
          store.reduces ? nodes_[store.node].operands[0] : store.node, &store);
    }
    const std::vector<bool> needed =
        NodesOfPass(nodes_, pass_.items, stores, homes_);
    for (int n = 0; n < std::ssize(nodes_); ++n) {
      if (!needed[n] || nodes_[n].size() == 0) continue;
      values_[n] = ValueOf(n);
      for (auto [it, end] = stores_after.equal_range(n); it != end; ++it) {
        if (it->second->reduces) {
          EmitSink(*it->second);
        } else {
          Copy({1, 1, nodes_[n].size()}, values_[n],
               InArray(it->second->array, OwnLookup()));
        }
      }
    }
    AllocateSlots(pass_);
    ChooseOrder();
    return std::move(pass_);
  }

 private:
  int LookupOf(Lookup lookup) {
    auto& lookups = pass_.lookups;
    const auto index = std::ranges::find(lookups, lookup) - lookups.begin();
    if (index == std::ssize(lookups)) lookups.push_back(lookup);
    return static_cast<int>(index);
  }
  int OwnLookup() {
    return pass_.items == kShared ? -1 : LookupOf({pass_.items.axis});
  }

  static Register InArray(int array, int lookup, int64_t offset = 0) {
    return {.home = Home::kArray,
            .index = array,
            .lookup = lookup,
            .offset = offset};
  }

  Register NewSlot(int64_t size) {
    pass_.slot_sizes.push_back(size);
    return {.home = Home::kSlot,
            .index = static_cast<int>(pass_.slot_sizes.size()) - 1,
            .stride = size};
  }

  Register Constant(double number) {
    pass_.constants.push_back(number);
    return {.index = static_cast<int>(pass_.constants.size()) - 1};
  }

  Register Add(Instruction instruction) {
    instruction.out = NewSlot(instruction.out_size());
    return pass_.instructions.emplace_back(std::move(instruction)).out;
  }

  void Copy(PerLoop extents, Register from, Register to) {
    // Loops of one turn move outward, so that the innermost is a real run.
    for (int turn = 0;
         turn < 2 && extents[2] == 1 && extents[0] * extents[1] > 1; ++turn) {
      for (PerLoop* loops : {&extents, &from.steps, &to.steps})
        std::ranges::rotate(*loops, loops->end() - 1);
    }
    pass_.instructions.push_back(
        {.code = Code::kCopy, .extents = extents, .in = {from}, .out = to});
  }

  Register CopyToSlot(PerLoop extents, const Register& from) {
    const auto [i, j, k] = extents;
    const Register slot = NewSlot(i * j * k);
    Copy(extents, from, WithSteps(slot, {j * k, k, 1}));
    return slot;
  }

  Register Zeros(int64_t size) {
    return CopyToSlot({1, 1, size}, WithSteps(Constant(0), {0, 0, 0}));
  }

  bool IsComputed(int n) const {
    return homes_[n] < 0 && IsComputedPerItem(nodes_[n], pass_.items);
  }

  Register ValueOf(int n) {
    const Node& node = nodes_[n];
    if (node.kind == Kind::kConstant) return Constant(node.number);
    if (homes_[n] >= 0) {
      const Register row =
          InArray(homes_[n], node.domain == kShared ? -1 : OwnLookup());
      const bool converts =
          node.domain == kEdges && arrays_[homes_[n]].dtype != wide_;
      return converts ? CopyToSlot({1, 1, node.size()}, row) : row;
    }
    const Node& first = nodes_[node.operands[0]];
    // A sum over an empty axis, or padding around one.
    if (first.size() == 0 && node.kind != Kind::kConcat)
      return Zeros(node.size());
    const Register& x = values_[node.operands[0]];
    switch (node.kind) {
      case Kind::kElementwise:
        return Map(node);
      case Kind::kBroadcast:
        return Expanded(node.operands[0], node.shape);
      case Kind::kReduceFeatures:
        return ReduceFeatures(node);
      case Kind::kSlice:
      case Kind::kPad:
        return SliceOrPad(node);
      case Kind::kConcat:
        return Concatenate(node);
      case Kind::kTranspose:
        return CopyToSlot(
            {node.shape[0], node.shape[1], node.shape[2]},
            WithSteps(x, {node.shape[1] * node.shape[2], 1, first.shape[2]}));
      case Kind::kMatmul:
        return Add(Product(Code::kMatmul, node));
      case Kind::kOuter:
        return Add(Product(Code::kOuter, node));
      case Kind::kGather:
        return Gathered(n);
      case Kind::kWon:
        return Add({.code = Code::kWon,
                    .extents = {1, 1, node.size()},
                    .in = {InArray(homes_[SourcesOf(nodes_, n)[0]],
                                   LookupOf({Axis::kDst}))}});
      case Kind::kDropout:
        return Add({.code = Code::kDropout,
                    .extents = {1, 1, node.size()},
                    .in = {InArray(homes_[node.operands[0]], OwnLookup())},
                    .rate = node.number});
      default:  // A kReshape or a kSurrogate.
        return x;
    }
  }

  Register Gathered(int n) {
    const std::vector<int> read = SourcesOf(nodes_, n);
    Lookup lookup{nodes_[read.back()].domain.axis};
    if (read.size() > 1) lookup.map = homes_[read.back()];
    int64_t offset = 0;
    for (int at = n; at != read[0];) {
      const NodePart part = PartOf(nodes_, nodes_[at].operands[0]);
      offset += part.offset;
      at = part.node;
    }
    return InArray(homes_[read[0]], LookupOf(lookup), offset);
  }

  // The node, broadcast to `shape`.
  Register Expanded(int n, const Shape& shape) {
    if (nodes_[n].size() == NumElements(shape)) return values_[n];
    const auto [known, is_new] = expanded_.try_emplace({n, shape}, values_[n]);
    Register& x = known->second;
    if (!is_new) return x;
    int64_t outer = nodes_[n].size();
    int64_t inner = 1;
    const std::vector<Loop> loops = LoopsOver(shape, {nodes_[n].shape});
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      if (loop->steps[0] == 0) {
        x = CopyToSlot({outer, loop->size, inner}, WithSteps(x, {inner, 0, 1}));
      } else {
        outer /= loop->size;
      }
      inner *= loop->size;
    }
    return x;
  }

  // Likewise, but in a slot that holds nothing else.
  Register Dense(int n, const Shape& shape) {
    const int64_t size = NumElements(shape);
    const Register x = Expanded(n, shape);
    if (x.home == Home::kSlot && x.stride == size) return x;
    const auto [known, is_new] = dense_.try_emplace(BaseOf(nodes_, n));
    if (is_new) known->second = CopyToSlot({1, 1, size}, x);
    return known->second;
  }

  std::vector<Loop> LoopsOf(const Node& node) const {
    std::vector<Shape> shapes;
    shapes.reserve(node.operands.size());
    for (const int operand : node.operands)
      shapes.push_back(nodes_[operand].shape);
    return LoopsOver(node.shape, shapes);
  }

  // Reads the operands of an elementwise node where they lie, if two loops with
  // a long inner one can do so.
  std::optional<Instruction> InPlace(Code code, const Node& node) const {
    const std::vector<Loop> loops = LoopsOf(node);
    if (loops.size() > 2 || loops.back().size < kWidestVector)
      return std::nullopt;
    Instruction result{
        .code = code,
        .extents = {1, node.size() / loops.back().size, loops.back().size}};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      result.in.push_back(
          WithSteps(values_[node.operands[i]],
                    {0, loops.size() == 2 ? loops[0].steps[i] : 0,
                     loops.back().steps[i]}));
    }
    return result;
  }

  Register Map(const Node& node) {
    Instruction map =
        InPlace(Code::kMap, node)
            .value_or(Instruction{.code = Code::kMap,
                                  .extents = {1, 1, node.size()}});
    map.function = node.function;
    const bool is_narrow = node.size() < kWidestVector;
    for (size_t i = map.in.size(); i < node.operands.size(); ++i) {
      const int n = node.operands[i];
      const bool is_scalar =
          nodes_[n].size() == 1 && (!is_narrow || values_[n].is_uniform());
      // At least one operand must move along the loop.
      const bool must_move =
          i + 1 == node.operands.size() &&
          std::ranges::none_of(
              map.in, [](const Register& x) { return x.steps[2] == 1; });
      if (is_scalar && !must_move) {
        map.in.push_back(WithSteps(values_[n], {0, 0, 0}));
      } else {
        map.in.push_back(is_narrow ? Dense(n, node.shape)
                                   : Expanded(n, node.shape));
      }
    }
    return Add(std::move(map));
  }

  // Sums a product over its last axes, if both factors move along them.
  std::optional<Instruction> Dot(const Node& sum, int64_t length) const {
    const Node& product = nodes_[sum.operands[0]];
    if (sum.reducer != Reducer::kSum || !product.IsProduct() ||
        !IsComputed(sum.operands[0])) {
      return std::nullopt;
    }
    const std::vector<Loop> loops = LoopsOf(product);
    const Loop& inner = loops.back();
    if (inner.steps != std::vector<int64_t>{1, 1} || loops.size() > 2 ||
        (loops.size() == 2 && inner.size != length)) {
      return std::nullopt;
    }
    Instruction dot{.code = Code::kReduceFeatures,
                    .extents = {sum.size(), length, 1},
                    .absorbing = product.Is(Elementwise::kAbsorbingMul)};
    for (size_t i = 0; i < 2; ++i) {
      dot.in.push_back(
          WithSteps(values_[product.operands[i]],
                    {loops.size() == 2 ? loops[0].steps[i] : length, 1, 0}));
    }
    return dot;
  }

  Register ReduceFeatures(const Node& node) {
    const Node& operand = nodes_[node.operands[0]];
    const std::vector<Loop> loops = LoopsOver(operand.shape, {node.shape});
    if (loops.size() <= 2 && loops.back().steps[0] == 0) {
      if (auto dot = Dot(node, loops.back().size)) return Add(std::move(*dot));
    }
    Register x = values_[node.operands[0]];
    int64_t outer = 1;
    int64_t inner = operand.size();
    for (const Loop& loop : loops) {
      inner /= loop.size;
      if (loop.steps[0] != 0) {
        outer *= loop.size;
        continue;
      }
      x = Add({.code = Code::kReduceFeatures,
               .extents = {outer, loop.size, inner},
               .in = {WithSteps(x, {loop.size * inner, inner, 1})},
               .reducer = node.reducer});
    }
    return x;
  }

  Register SliceOrPad(const Node& node) {
    const bool pads = node.kind == Kind::kPad;
    const Node& operand = nodes_[node.operands[0]];
    const Register& x = values_[node.operands[0]];
    const auto [outer, size, inner] =
        SplitAt(pads ? node.shape : operand.shape, node.axis);
    const int64_t count = (pads ? operand : node).shape[node.axis];
    const PerLoop steps = {size * inner, node.step * inner, 1};
    const int64_t start = node.start * inner;
    if (IsContiguousSlice(nodes_, node)) return WithSteps(x, {0, 0, 1}, start);
    if (!pads)
      return CopyToSlot({outer, count, inner}, WithSteps(x, steps, start));
    const Register slot = Zeros(node.size());
    Copy({outer, count, inner}, WithSteps(x, {count * inner, inner, 1}),
         WithSteps(slot, steps, start));
    return slot;
  }

  Register Concatenate(const Node& node) {
    const auto [outer, size, inner] = SplitAt(node.shape, node.axis);
    const Register slot = NewSlot(node.size());
    int64_t start = 0;
    for (const int part : node.operands) {
      const int64_t run = nodes_[part].size() / outer;
      if (run == 0) continue;
      Copy({1, outer, run}, WithSteps(values_[part], {0, run, 1}),
           WithSteps(slot, {0, size * inner, 1}, start));
      start += run;
    }
    return slot;
  }

  Instruction Product(Code code, const Node& node) const {
    const Shape& a = nodes_[node.operands[0]].shape;
    return {.code = code,
            .extents = {a[0], a[1], a[2]},
            .in = {values_[node.operands[0]], values_[node.operands[1]]},
            .columns = node.shape[2],
            .absorbing = node.absorbing};
  }

  // A sum takes in the product before it, so that it needs no slot.
  Instruction SinkFor(int n) const {
    const Node& reduce = nodes_[n];
    if (IsDegrees(nodes_, n)) return {.code = Code::kCount};
    const int base = BaseOf(nodes_, reduce.operands[0]);
    const Node& term = nodes_[base];
    const bool sums =
        reduce.reducer == Reducer::kSum || reduce.reducer == Reducer::kMean;
    if (sums && IsComputed(base) && nodes_[term.operands[0]].size() > 0) {
      if (term.kind == Kind::kOuter) return Product(Code::kOuterSum, term);
      if (term.kind == Kind::kMatmul) return Product(Code::kProductSum, term);
      if (auto fused =
              term.IsProduct() ? InPlace(Code::kReduce, term) : std::nullopt) {
        if (fused->in[0].steps[2] == 0) std::swap(fused->in[0], fused->in[1]);
        fused->absorbing = term.Is(Elementwise::kAbsorbingMul);
        return *fused;
      }
    }
    return {.code = Code::kReduce,
            .extents = {1, 1, reduce.size()},
            .in = {values_[reduce.operands[0]]}};
  }

  void EmitSink(const Store& store) {
    const Node& reduce = nodes_[store.node];
    Instruction sink = SinkFor(store.node);
    sink.reducer = reduce.reducer;
    sink.winners = store.winners;
    sink.out = InArray(store.array, -1);
    if (reduce.domain != kShared) {
      pass_.rows = reduce.domain;
      pass_.row_lookup = sink.out.lookup =
          LookupOf(reduce.operands.size() > 1
                       ? Lookup{reduce.from.axis, homes_[reduce.operands[1]]}
                       : Lookup{reduce.domain.axis});
    }
    pass_.instructions.push_back(std::move(sink));
  }

  void ChooseOrder() {
    int lookup = -1;
    for (const Instruction& instruction : pass_.instructions) {
      // Only a sum is the same, to rounding, in any order.
      if (instruction.is_sink() && instruction.reducer > Reducer::kMean) return;
      if (instruction.code != Code::kMatmul &&
          instruction.code != Code::kProductSum)
        continue;
      const int own = instruction.in[1].lookup;
      if (own >= 0 && pass_.lookups[own].map >= 0 && own != pass_.row_lookup)
        lookup = own;
    }
    pass_.sort_lookup = lookup;
  }

  const std::vector<Node>& nodes_;
  const std::vector<int>& homes_;
  const std::vector<ArraySpec>& arrays_;
  DType wide_;
  Pass pass_;
  // Each node's elements, contiguous and in the wide type.
  std::vector<Register> values_;
  std::map<std::pair<int, Shape>, Register> expanded_;
  std::map<int, Register> dense_;
};

}  // namespace

NodePart PartOf(const std::vector<Node>& nodes, int node) {
  NodePart part{BaseOf(nodes, node)};
  while (IsContiguousSlice(nodes, nodes[part.node])) {
    const Node& slice = nodes[part.node];
    part.offset += slice.start * SplitAt(slice.shape, slice.axis).inner;
    part.node = BaseOf(nodes, slice.operands[0]);
  }
  return part;
}

bool IsComputedPerItem(const Node& node, Domain items) {
  if (node.kind <= Kind::kConstant || node.kind >= Kind::kGather) return false;
  // A shared value is computed once, unless that would save nothing.
  return node.domain == items || node.kind == Kind::kReshape ||
         node.kind == Kind::kSurrogate || node.kind == Kind::kBroadcast;
}

std::vector<int> SourcesOf(const std::vector<Node>& nodes, int node) {
  const Node& reader = nodes[node];
  if (reader.kind != Kind::kGather && reader.kind != Kind::kWon &&
      reader.kind != Kind::kDropout) {
    return {};
  }
  const int source = PartOf(nodes, reader.operands[0]).node;
  if (reader.operands.size() > 1) return {source, reader.operands[1]};
  // An edge goes through its node's map by itself.
  if (nodes[source].kind == Kind::kGather) return SourcesOf(nodes, source);
  return {source};
}

std::vector<bool> NodesOfPass(const std::vector<Node>& nodes, Domain items,
                              const std::vector<Store>& stores,
                              const std::vector<int>& homes) {
  std::vector<bool> needed(nodes.size());
  for (const Store& store : stores)
    needed[store.reduces ? nodes[store.node].operands[0] : store.node] = true;
  for (size_t n = nodes.size(); n-- > 0;) {
    const Node& node = nodes[n];
    if (!needed[n] || homes[n] >= 0 || node.size() == 0 ||
        !IsComputedPerItem(node, items)) {
      continue;
    }
    for (const int operand : node.operands) {
      needed[operand] = true;
      if (node.kind == Kind::kSurrogate) break;
    }
  }
  return needed;
}

Pass EmitPass(const Expression& expression, Domain items,
              const std::vector<Store>& stores, const std::vector<int>& homes,
              const std::vector<ArraySpec>& arrays) {
  return Emitter(expression, items, homes, arrays).Emit(stores);
}

}  // namespace edgefold::internal
