#include "kernels/message/rewrite.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/message/builder.h"

namespace edgefold::internal {
namespace {

using namespace symbolic;  // NOLINT(google-build-using-namespace)
using Symbols = std::vector<Symbol>;

// Sums and products are flattened only this far, as sharing lets n operations
// stand for 2^n terms.
constexpr size_t kMostParts = 8;

// Whether `x` is read from the nodes of `domain`.
bool IsReadFrom(Symbol x, Domain domain) {
  return x->IsPlainGather() && x.operand(0)->domain == domain;
}

bool IsNodeData(Symbol x) { return x->IsPlainGather() || x->domain == kShared; }

// Takes `x` apart at the nodes that `splits`, looking through reshapes.
template <class Predicate>
Symbols Parts(Symbol x, const Predicate& splits) {
  Symbols parts = {x};
  for (size_t i = 0; i < parts.size() && parts.size() < kMostParts;) {
    const Symbol part = parts[i];
    const Symbol whole = Unreshaped(part);
    Symbols operands;
    for (size_t k = 0; k < 2 && splits(whole); ++k) {
      const Symbol operand = whole.operand(k);
      if (whole == part || operand->shape.empty()) {
        operands.push_back(operand);
      } else if (operand->size() == whole->size()) {
        operands.push_back(Reshape(operand, part->shape));
      }
    }
    if (operands.size() == 2) {
      parts[i] = operands[0];
      parts.insert(parts.begin() + static_cast<int64_t>(i) + 1, operands[1]);
    } else {
      ++i;
    }
  }
  return parts;
}

// Whether `x` or a factor of it has a minus sign, as -v * 2 and v / -1 have.
bool HasMinus(Symbol x) {
  const auto on_nodes = [](Symbol part) {
    part = Unreshaped(part);
    return part->IsPlainGather() ? Unreshaped(part.operand(0)) : part;
  };
  Symbols parts = {on_nodes(x)};
  for (size_t i = 0; i < parts.size() && i < 2 * kMostParts; ++i) {
    const Symbol part = parts[i];
    if (part->Is(Elementwise::kSub) || part->Is(Elementwise::kNeg) ||
        (i > 0 && part->kind == Kind::kConstant && part->number < 0)) {
      return true;
    }
    if (part->IsProduct() || part->Is(Elementwise::kDiv)) {
      parts.push_back(on_nodes(part.operand(0)));
      parts.push_back(on_nodes(part.operand(1)));
    }
  }
  return false;
}

// The terms of a sum, or `x` alone if any term is subtracted.
Symbols Terms(Symbol x) {
  const Symbols terms =
      Parts(x, [](Symbol part) { return part->Is(Elementwise::kAdd); });
  return std::ranges::any_of(terms, HasMinus) ? Symbols{x} : terms;
}

struct Factors {
  explicit Factors(Symbol x) {
    all = Parts(x, [&](Symbol part) {
      absorbing |= part->Is(Elementwise::kAbsorbingMul);
      return part->IsProduct();
    });
  }

  Symbols all;
  bool absorbing = false;
};

// A term that is (rows @ matrix), reshaped to (groups, width), on the edges.
struct EdgeProduct {
  Symbol rows;
  Symbol matrix;
  int64_t groups;
  int64_t width;
  bool absorbing;

  static std::optional<EdgeProduct> Match(Symbol term, const Shape& shape) {
    const Symbol product = Unreshaped(term);
    if (product->kind != Kind::kMatmul || product->domain != kEdges ||
        term->size() == 0 || product.operand(0)->size() == 0 ||
        term->shape != shape || shape.empty() || product->shape[0] != 1) {
      return std::nullopt;
    }
    const int64_t width = shape.back();
    if (product->shape[1] != 1 && product->shape[2] != width)
      return std::nullopt;
    return EdgeProduct{product.operand(0), product.operand(1),
                       term->size() / width, width, product->absorbing};
  }

  // Whether each group, such as a head, has its own columns of the matrix.
  bool has_heads() const { return width != matrix->shape[2]; }
  int64_t depth() const { return matrix->shape[1]; }
  // The transposed matrix, as (groups, width, depth) if it has heads.
  Symbol Transposed() const {
    return Reshape(Transpose(matrix),
                   {has_heads() ? groups : 1, width, depth()});
  }
  // `x` has `size` elements for each group, or in all.
  Symbol ByGroup(Symbol x, int64_t size) const {
    const int64_t count = x->size() / size;
    return Reshape(x,
                   has_heads() ? Shape{count, 1, size} : Shape{1, count, size});
  }
};

class Rewriter {
 public:
  Rewriter(const Expression& expression, const Rewrites& rewrites)
      : builder_(Builder::WithInputsOf(expression)), rewrites_(rewrites) {
    Symbols rewritten;
    for (const Node& node : expression.nodes)
      rewritten.push_back(
          Visit(builder_.Copy(node, OperandsOf(node, rewritten))));
    for (size_t i = 0; i < expression.outputs.size(); ++i)
      builder_.Output(expression.outputs[i],
                      rewritten[expression.output_nodes[i]]);
  }

  Expression Finish() { return builder_.Finish(); }

 private:
  Symbol Visit(Symbol x) {
    if (x->kind == Kind::kReduce) return Reduction(x);
    if (x->kind == Kind::kBroadcast)
      return Broadcast(OnNodes(x.operand(0)), x->shape);
    x = OnNodes(x);
    if (x->domain != kEdges || x->size() == 0 ||
        (!x->operands.empty() && x.operand(0)->size() == 0)) {
      return x;
    }
    if (x->kind == Kind::kSlice && x.operand(0)->kind == Kind::kConcat &&
        rewrites_.split_products) {
      return SliceOfParts(x);
    }
    if (x->kind == Kind::kMatmul && rewrites_.on_nodes)
      x = Matmul(x.operand(0), OnTable(x.operand(1)), x->absorbing);
    if (x->Is(Elementwise::kAdd) && rewrites_.on_nodes)
      return Broadcast(Regrouped(x), x->shape);
    if (x->kind == Kind::kMatmul && rewrites_.split_products &&
        x.operand(1)->domain == kShared && x->shape[0] == 1) {
      if (const Symbol split = SplitProduct(x)) return split;
    }
    if (x->kind == Kind::kReduceFeatures && rewrites_.product_across_dot) {
      if (const Symbol moved = AcrossDot(x)) return moved;
    }
    return x;
  }

  // f(gather(a), gather(b)) becomes gather(f(a, b)).
  Symbol OnNodes(Symbol x) {
    // A negation stays, so that Terms can see a difference.
    if (!rewrites_.on_nodes || x->domain != kEdges || x->operands.empty() ||
        x->kind >= Kind::kGather || x->kind == Kind::kBroadcast ||
        x->Is(Elementwise::kNeg)) {
      return x;
    }
    Symbols operands;
    for (size_t i = 0; i < x->operands.size(); ++i)
      operands.push_back(x.operand(i));
    // A table of matrices can be reshaped once, whatever its size.
    if (x->kind == Kind::kReshape && operands[0]->kind == Kind::kGather &&
        !operands[0]->IsPlainGather()) {
      return Gather(Reshape(operands[0].operand(0), x->shape),
                    operands[0].operand(1));
    }
    Domain domain = kShared;
    for (Symbol& operand : operands) {
      if (operand->domain == kShared) continue;
      if (!operand->IsPlainGather()) return x;
      operand = operand.operand(0);
      if (domain != kShared && domain != operand->domain) return x;
      domain = operand->domain;
    }
    return Gather(builder_.Copy(*x.operator->(), operands));
  }

  // Likewise for the rows of one table. This is kept for matrices, since any
  // other table may have far more rows than the edges read.
  Symbol OnTable(Symbol x) {
    if (x->domain != kEdges || x->operands.empty() ||
        x->kind >= Kind::kGather || x->kind == Kind::kBroadcast) {
      return x;
    }
    const auto [result, is_new] = on_tables_.try_emplace(x.id(), x);
    if (!is_new) return result->second;
    Symbols operands;
    Symbol map;
    Domain table = kShared;
    for (size_t i = 0; i < x->operands.size(); ++i) {
      Symbol& operand = operands.emplace_back(OnTable(x.operand(i)));
      if (operand->domain == kShared) continue;
      if (operand->kind != Kind::kGather || operand->IsPlainGather()) return x;
      if (map &&
          (operand.operand(1) != map || operand.operand(0)->domain != table))
        return x;
      map = operand.operand(1);
      operand = operand.operand(0);
      table = operand->domain;
    }
    return result->second =
               Gather(builder_.Copy(*x.operator->(), operands), map);
  }

  Symbol Reshaped(Symbol x, Shape shape) {
    return OnNodes(Reshape(x, std::move(shape)));
  }

  Symbol Times(Symbol x, Symbol y, bool absorbing) {
    if (!x || !y) return x ? x : y;
    return OnNodes(absorbing ? AbsorbingMul(OnNodes(x), OnNodes(y))
                             : Mul(OnNodes(x), OnNodes(y)));
  }

  // Adds each end's terms on its nodes. The destination's come last, where a
  // reduction looks for them.
  Symbol Sum(const Symbols& terms) {
    Symbol rest;
    Symbol shared;
    Symbol sources;
    Symbol destinations;
    for (Symbol term : terms) {
      term = OnNodes(term);
      Symbol& group = term->domain == kShared           ? shared
                      : IsReadFrom(term, kSources)      ? sources
                      : IsReadFrom(term, kDestinations) ? destinations
                                                        : rest;
      group = OnNodes(group + term);
    }
    Symbol& host = destinations ? destinations : sources ? sources : rest;
    if (shared) host = OnNodes(host + shared);
    return sources + rest + destinations;
  }

  Symbol Regrouped(Symbol x) {
    const Symbols terms = Terms(x);
    return terms.size() > 2 ? Sum(terms) : x;
  }

  // Slices the parts of a concatenation instead, so that a product that follows
  // can see them.
  Symbol SliceOfParts(Symbol x) {
    const Symbol whole = x.operand(0);
    const int64_t count = x->shape[x->axis];
    Symbols parts;
    int64_t start = x->start;
    for (size_t i = 0; i < whole->operands.size(); ++i) {
      const Symbol part = whole.operand(i);
      const auto sliced = [&] {
        return Visit(Slice(part, x->axis, start, x->step, count));
      };
      if (whole->axis != x->axis) {
        parts.push_back(sliced());
        continue;
      }
      const int64_t size = part->shape[x->axis];
      if (x->step == 1 && start >= 0 && start + count <= size) return sliced();
      start -= size;
    }
    return parts.empty() ? x : Join(parts, whole->axis);
  }

  // Whether `x` is a product on the edges, by a shared matrix that widens them.
  static bool Widens(Symbol x) {
    x = Unreshaped(x);
    return x->kind == Kind::kMatmul && x->domain == kEdges &&
           x->shape[0] == 1 && x.operand(1)->domain == kShared &&
           !x->absorbing && x.operand(1)->shape[1] < x->shape[2];
  }

  Symbol SplitProduct(Symbol x) {
    const Symbol rows = Unreshaped(x.operand(0));
    const Symbol matrix = x.operand(1);
    const int64_t count = x->shape[1];
    if (rows->shape.empty() || rows->shape.back() != matrix->shape[1])
      return {};
    const auto product = [&](Symbol part, Symbol weights) {
      return Visit(
          Matmul(Reshaped(OnNodes(part), {1, count, weights->shape[1]}),
                 weights, x->absorbing));
    };
    Symbols terms;
    if (rows->kind == Kind::kConcat &&
        rows->axis + 1 == std::ssize(rows->shape)) {
      int64_t start = 0;
      for (size_t i = 0; i < rows->operands.size(); ++i) {
        const int64_t depth = rows.operand(i)->shape.back();
        terms.push_back(
            product(rows.operand(i), Slice(matrix, 1, start, 1, depth)));
        start += depth;
      }
      return Broadcast(Sum(terms), x->shape);
    }
    // (e @ a) @ b is e @ (a @ b), if e is the narrower.
    if (Widens(rows) && !x->absorbing)
      return Visit(Matmul(rows.operand(0), Matmul(rows.operand(1), matrix)));
    const auto is_movable = [&](Symbol part) {
      const bool joins = Widens(part) && !x->absorbing &&
                         Unreshaped(part)->shape.back() == matrix->shape[1];
      return (joins || IsNodeData(OnNodes(part))) && part->shape == rows->shape;
    };
    if (const Symbols parts = Terms(rows);
        parts.size() > 1 && std::ranges::all_of(parts, is_movable)) {
      for (const Symbol& part : parts) terms.push_back(product(part, matrix));
      return Sum(terms);
    }
    // (scale * u) @ w is scale * (u @ w), if the scale is one for each row.
    for (size_t i = 0; i < 2 && rows->IsProduct(); ++i) {
      const Symbol scale = rows.operand(1 - i);
      if (!is_movable(rows.operand(i)) || !HasOnePerGroup(scale, rows->shape)) {
        continue;
      }
      return Times(Reshaped(scale, {1, scale->size(), 1}),
                   product(rows.operand(i), matrix),
                   x->absorbing || rows->Is(Elementwise::kAbsorbingMul));
    }
    return {};
  }

  // Whether `x` has one element in all, or one for each run of shape's last
  // axis.
  static bool HasOnePerGroup(Symbol x, Shape shape) {
    if (shape.empty()) return true;
    shape.back() = 1;
    return x->size() == 1 || WithRank(x->shape, shape.size()) == shape;
  }

  // Finds a factor of `x` that has products among its terms, and returns the
  // sum of move(product, the other factors) and of keep(the rest of x). Returns
  // nothing unless `move` accepts a product.
  template <class Move, class Keep>
  Symbol MoveProducts(Symbol x, const Move& move, const Keep& keep) {
    const Factors factors(x);
    for (size_t i = 0; i < factors.all.size(); ++i) {
      Symbol weight;
      for (size_t k = 0; k < factors.all.size(); ++k) {
        if (k != i) weight = Times(weight, factors.all[k], factors.absorbing);
      }
      Symbol moved;
      Symbol rest;
      for (const Symbol& term : Terms(factors.all[i])) {
        auto product = EdgeProduct::Match(term, x->shape);
        if (product) product->absorbing |= factors.absorbing;
        if (const Symbol result = product ? move(*product, weight) : Symbol()) {
          moved = moved + result;
        } else {
          rest = rest + OnNodes(term);
        }
      }
      if (!moved) continue;
      if (!rest) return moved;
      return keep(Broadcast(Times(weight, rest, factors.absorbing), x->shape)) +
             moved;
    }
    return {};
  }

  Symbol AcrossDot(Symbol x) {
    const Shape& shape = x.operand(0)->shape;
    Shape dots = shape;
    dots.back() = 1;
    if (x->reducer != Reducer::kSum || x->shape != dots) return {};
    const auto move = [&](const EdgeProduct& product, Symbol weight) -> Symbol {
      if (!weight || !IsNodeData(weight) || weight->shape != shape ||
          product.matrix->domain != kShared) {
        return {};
      }
      const Symbol narrow =
          OnNodes(Matmul(OnNodes(product.ByGroup(weight, product.width)),
                         product.Transposed(), product.absorbing));
      const Symbol terms = Times(narrow, product.rows, product.absorbing);
      return Reshaped(SumTo(terms, {terms->shape[0], terms->shape[1], 1}),
                      dots);
    };
    return MoveProducts(x.operand(0), move, [&](Symbol rest) {
      return OnNodes(ReduceFeatures(Reducer::kSum, rest, dots));
    });
  }

  // A sum of outer products is summed one product at a time, which the plan can
  // do without forming a matrix for each edge.
  Symbol SplitOuterSum(Symbol x) {
    const Symbols terms = Parts(
        x.operand(0), [](Symbol part) { return part->Is(Elementwise::kAdd); });
    const auto is_outer = [](Symbol term) {
      return Unreshaped(term)->kind == Kind::kOuter;
    };
    if (x->reducer != Reducer::kSum || std::ranges::none_of(terms, is_outer))
      return x;
    const Symbol map = x->operands.size() > 1 ? x.operand(1) : Symbol();
    Symbol sum;
    for (const Symbol& term : terms)
      sum = sum + Reduce(Reducer::kSum, term, x->domain, x->from, map);
    return Broadcast(sum, x->shape);
  }

  Symbol Reduction(Symbol x) {
    if (const Symbol split = SplitOuterSum(x); split != x) return split;
    if (x->from != kEdges || x->operands.size() > 1 || x->domain == kShared ||
        x->reducer == Reducer::kProd || x->size() == 0) {
      return x;
    }
    return Broadcast(Reduced(x->reducer, x.operand(0), x->domain), x->shape);
  }

  // `x` where a row of `domain` has edges, and 0 where it has none.
  Symbol UnlessEmpty(Symbol x, Domain domain) {
    return Where(Degrees(builder_, domain), x, 0);
  }

  Symbol Reduced(Reducer reducer, Symbol x, Domain to) {
    const bool sums = reducer == Reducer::kSum || reducer == Reducer::kMean;
    if (rewrites_.out_of_reductions) {
      if (const Symbol result = WithoutOwnTerm(reducer, x, to)) return result;
      if (const Symbol result =
              sums ? WithoutOwnFactors(reducer, x, to) : Symbol())
        return result;
    }
    if (sums && rewrites_.product_after_sum) {
      if (const Symbol result = AfterSum(reducer, x, to)) return result;
    }
    return Reduce(reducer, x, to);
  }

  // Rounding keeps order, so a max or min gives exactly the same bits.
  Symbol WithoutOwnTerm(Reducer reducer, Symbol x, Domain to) {
    const Symbol sum = Unreshaped(x);
    if (!sum->Is(Elementwise::kAdd)) return {};
    const bool sums = reducer == Reducer::kSum || reducer == Reducer::kMean;
    for (size_t i = 0; i < 2; ++i) {
      if (!IsReadFrom(sum.operand(i), to)) continue;
      if (sums && Terms(sum).size() == 1) return {};
      Symbol own = sum.operand(i).operand(0);
      if (reducer == Reducer::kSum) own = own * Degrees(builder_, to);
      const Symbol rest = Reduced(reducer, sum.operand(1 - i), to);
      return Reshape(Broadcast(rest + UnlessEmpty(own, to), sum->shape),
                     x->shape);
    }
    return {};
  }

  Symbol WithoutOwnFactors(Reducer reducer, Symbol x, Domain to) {
    const Factors factors(x);
    Symbol own;
    Symbol rest;
    for (Symbol factor : factors.all) {
      factor = OnNodes(factor);
      Symbol& group = IsReadFrom(factor, to) ? own : rest;
      group = Times(group, factor, factors.absorbing);
    }
    if (!own || !rest || !IsReadFrom(own, to)) return {};
    const Symbol sum = Reduced(reducer, rest, to);
    // An empty row's sum is 0, which an absorbing product keeps.
    return factors.absorbing ? AbsorbingMul(sum, own.operand(0))
                             : Mul(sum, UnlessEmpty(own.operand(0), to));
  }

  Symbol AfterSum(Reducer reducer, Symbol x, Domain to) {
    if (x->Is(Elementwise::kNeg)) {
      const Symbol sum = AfterSum(reducer, x.operand(0), to);
      return sum ? -sum : sum;
    }
    const auto move = [&](const EdgeProduct& product, Symbol weight) -> Symbol {
      if (weight && !HasOnePerGroup(weight, x->shape)) return {};
      const bool is_typed = product.matrix->kind == Kind::kGather &&
                            !product.matrix->IsPlainGather();
      const bool by_head = weight && weight->size() > 1 && product.has_heads();
      if (product.matrix->domain != kShared && (!is_typed || by_head))
        return {};
      const Symbol rows = weight ? Times(product.ByGroup(weight, 1),
                                         product.rows, product.absorbing)
                                 : product.rows;
      // The plan sums a typed product's rows for each type before it
      // multiplies.
      if (is_typed) {
        return Reshape(
            Reduce(reducer, Matmul(rows, product.matrix, product.absorbing),
                   to),
            x->shape);
      }
      const Symbol matrix =
          by_head ? Transpose(product.Transposed()) : product.matrix;
      // Absorbing, so that an empty row gives 0 whatever the matrix holds.
      return Reshape(Matmul(Reduce(reducer, rows, to), matrix, true), x->shape);
    };
    return MoveProducts(x, move,
                        [&](Symbol rest) { return Reduce(reducer, rest, to); });
  }

  Builder builder_;
  Rewrites rewrites_;
  std::map<int, Symbol> on_tables_;  // What OnTable gave for each node.
};

}  // namespace

Expression Rewrite(const Expression& expression, const Rewrites& rewrites) {
  return expression.is_literal ? expression
                               : Rewriter(expression, rewrites).Finish();
}

}  // namespace edgefold::internal
