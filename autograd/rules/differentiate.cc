#include "autograd/rules/differentiate.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <utility>

#include "kernels/message/builder.h"
#include "kernels/message/rewrite.h"

namespace edgefold::internal {
namespace {

using namespace symbolic;  // NOLINT(google-build-using-namespace)
using Symbols = std::vector<Symbol>;

ArraySpec Renamed(std::string_view prefix, ArraySpec spec) {
  spec.name.insert(0, prefix);
  return spec;
}

bool Absorbs(const Node& node) {
  return node.absorbing || node.Is(Elementwise::kAbsorbingMul) ||
         node.Is(Elementwise::kAbsorbingDiv);
}

// Marks each exponential or power that is a factor of an absorbing product, as
// in a softmax. Its tangent absorbs too, so it is 0 on a masked edge whatever
// the tangent of the score, and although a root's slope at 0 is infinite.
std::vector<bool> AbsorbingFactors(const std::vector<Node>& nodes) {
  std::vector<bool> is_factor(nodes.size());
  for (size_t n = nodes.size(); n-- > 0;) {
    const Node& node = nodes[n];
    const bool is_alias =
        node.kind == Kind::kReshape || node.kind == Kind::kSurrogate;
    if (node.Is(Elementwise::kAbsorbingMul) || (is_factor[n] && is_alias)) {
      for (const int operand : node.operands) is_factor[operand] = true;
    }
    is_factor[n] = is_factor[n] &&
                   (node.Is(Elementwise::kExp) || node.Is(Elementwise::kSqrt) ||
                    node.Is(Elementwise::kPow));
  }
  return is_factor;
}

// The table's derivatives of a function along `g`, one for each operand. Those
// that are not used cost nothing, since Finish drops them.
std::array<Symbol, 3> PartialsOf(Elementwise function, Symbols operands,
                                 Symbol r, Symbol g) {
  operands.resize(3);
  const Symbol x = operands[0];
  const Symbol y = operands[1];
  const Symbol z = operands[2];
  const Symbol kZero;
  switch (function) {
#define EDGEFOLD_CASE(name, arity, value, ...) \
  case Elementwise::k##name:                   \
    return {__VA_ARGS__};
    // NOLINTNEXTLINE(bugprone-branch-clone): every comparison gives zeros.
    EDGEFOLD_ELEMENTWISE(EDGEFOLD_CASE)
#undef EDGEFOLD_CASE
  }
  return {};
}

Symbol MapOf(const Symbols& operands) {
  return operands.size() > 1 ? operands[1] : Symbol();
}

// A copy of an expression, in a builder that its derivative is added to.
class Primal {
 public:
  Primal(const Expression& expression, size_t num_results)
      : expression_(expression), builder_(Builder::WithInputsOf(expression)) {
    Symbols saved(expression.nodes.size());
    for (size_t o = 0; o < expression.outputs.size(); ++o) {
      const Symbol output = builder_.Input(expression.outputs[o]);
      if (o >= num_results) saved[expression.output_nodes[o]] = output;
    }
    for (const Node& node : expression.nodes) {
      const Symbol residual = saved[values_.size()];
      Symbol value = builder_.Copy(node, OperandsOf(node, values_));
      computed_.push_back(value);
      if (node.kind == Kind::kWinners) {
        value = residual ? residual
                         : builder_.Copy(node, OperandsOf(node, computed_));
        winners_[node.operands[0]] = value;
      } else if (residual) {
        // A residual has no derivative, so higher orders take it from here.
        value = Surrogate(residual, value);
      }
      values_.push_back(value);
    }
  }

 protected:
  // 1 for each edge that won the max or min `n`.
  Symbol Won(int n) {
    const Node& node = expression_.nodes[n];
    Symbol& winners = winners_[n];
    if (!winners) {
      winners = builder_.Add({.kind = Kind::kWinners,
                              .domain = node.domain,
                              .shape = node.shape,
                              .operands = {computed_[n].id()}});
    }
    return builder_.Add({.kind = Kind::kWon,
                         .domain = kEdges,
                         .shape = node.shape,
                         .operands = {winners.id()}});
  }

  Symbol OtherProducts(const Symbols& operands) {
    Node node{.kind = Kind::kOtherProducts,
              .domain = kEdges,
              .shape = operands[0]->shape};
    for (const Symbol& operand : operands)
      node.operands.push_back(operand.id());
    return builder_.Add(std::move(node));
  }

  // As a derivative of prod, kOtherProducts is symmetric, so this is both the
  // jvp and the vjp for an operand. It is linear in all but the first.
  Symbol OtherProductsAlong(Symbols operands, size_t operand,
                            Symbol direction) {
    (operand == 0 ? operands.emplace_back() : operands[operand]) = direction;
    return OtherProducts(operands);
  }

  Derivative Finish(std::vector<size_t> owners) {
    return {Rewrite(builder_.Finish(), kRewritesOfDerivatives),
            std::move(owners)};
  }

  const Expression& expression_;
  Builder builder_;
  Symbols values_;

 private:
  Symbols computed_;  // Like `values_`, but never a residual.
  std::map<int, Symbol> winners_;
};

class ForwardMode : Primal {
 public:
  using Primal::Primal;

  Derivative Run(size_t num_results, const std::vector<bool>& active) {
    Symbols seeds(active.size());
    for (size_t i = 0; i < active.size(); ++i) {
      if (active[i])
        seeds[i] =
            builder_.Input(Renamed("the tangent of ", expression_.inputs[i]));
    }
    const std::vector<bool> absorbs = AbsorbingFactors(expression_.nodes);
    Symbols tangents;
    for (const Node& node : expression_.nodes) {
      const Symbols given = OperandsOf(node, tangents);
      Symbol tangent = node.kind == Kind::kInput ? seeds[node.axis] : Symbol();
      builder_.absorbs = Absorbs(node) || absorbs[tangents.size()];
      if (std::ranges::any_of(given, &Symbol::operator bool))
        tangent = Push(static_cast<int>(tangents.size()), given);
      tangents.push_back(tangent ? Broadcast(tangent, node.shape) : tangent);
    }
    std::vector<size_t> owners;
    for (size_t o = 0; o < num_results; ++o) {
      const Symbol tangent = tangents[expression_.output_nodes[o]];
      if (!tangent) continue;
      builder_.Output(expression_.outputs[o], tangent);
      owners.push_back(o);
    }
    return Finish(std::move(owners));
  }

 private:
  Symbol Push(int n, Symbols tangents) {
    const Node& node = expression_.nodes[n];
    Symbols operands = OperandsOf(node, values_);
    switch (node.kind) {
      case Kind::kElementwise:
      case Kind::kMatmul:
      case Kind::kOuter:
      case Kind::kOtherProducts: {
        Symbol sum;
        for (size_t i = 0; i < tangents.size(); ++i) {
          if (tangents[i]) sum = sum + PushOne(n, operands, i, tangents[i]);
        }
        return sum;
      }
      case Kind::kConcat:
        for (size_t i = 0; i < tangents.size(); ++i) {
          if (!tangents[i])
            tangents[i] = Broadcast(builder_.Constant(0), operands[i]->shape);
        }
        return Join(tangents, node.axis);
      case Kind::kSurrogate:
        return tangents.size() > 1 ? tangents[1] : Symbol();
      case Kind::kReduce:
        return PushReduce(n, operands, tangents[0]);
      case Kind::kWinners:
        return {};
      default:  // It is linear. A max of features is never differentiated.
        operands[0] = tangents[0];
        return builder_.Copy(node, operands);
    }
  }

  Symbol PushOne(int n, Symbols operands, size_t i, Symbol tangent) {
    const Node& node = expression_.nodes[n];
    if (node.kind == Kind::kElementwise)
      return PartialsOf(node.function, operands, values_[n], tangent)[i];
    if (node.kind == Kind::kOtherProducts)
      return OtherProductsAlong(operands, i, tangent);
    operands[i] = tangent;
    return builder_.Copy(node, operands);
  }

  Symbol PushReduce(int n, const Symbols& operands, Symbol tangent) {
    const Node& node = expression_.nodes[n];
    if (node.reducer == Reducer::kProd) {
      tangent = AbsorbingMul(tangent, OtherProducts(operands));
    } else if (node.reducer > Reducer::kMean) {
      tangent = Where(Won(n), tangent, 0);
    }
    return Reduce(
        node.reducer == Reducer::kMean ? Reducer::kMean : Reducer::kSum,
        tangent, node.domain, node.from, MapOf(operands));
  }
};

// A cotangent is guarded where it may be 0 because its node was not chosen:
// below a `where` or an absorbing product, or on a node that no edge reads.
// Products with it then absorb, so that a NaN in what was not chosen goes no
// further.
class ReverseMode : Primal {
 public:
  using Primal::Primal;

  Derivative Run(const std::vector<bool>& given,
                 const std::vector<bool>& wanted) {
    const std::vector<Node>& nodes = expression_.nodes;
    for (const Node& node : nodes) {
      is_active_.push_back(node.kind == Kind::kInput
                               ? bool{wanted[node.axis]}
                               : std::ranges::any_of(node.operands, [&](int n) {
                                   return bool{is_active_[n]};
                                 }));
    }
    cotangents_.resize(nodes.size());
    is_guarded_.resize(nodes.size());
    for (size_t o = 0; o < given.size(); ++o) {
      if (!given[o]) continue;
      const ArraySpec& spec = expression_.outputs[o];
      Send(builder_.Input(Renamed("the gradient of ", spec)), DomainOf(spec),
           expression_.output_nodes[o], false);
    }
    Symbols gradients(wanted.size());
    for (int n = static_cast<int>(nodes.size()); n-- > 0;) {
      if (!cotangents_[n]) continue;
      if (nodes[n].kind == Kind::kInput)
        gradients[nodes[n].axis] = cotangents_[n];
      Pull(n);
    }
    std::vector<size_t> owners;
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i]) continue;
      builder_.Output(Renamed("the gradient of ", expression_.inputs[i]),
                      gradients[i]);
      owners.push_back(i);
    }
    return Finish(std::move(owners));
  }

 private:
  // Adds `part`, which stands for each row of `domain`, to the node's
  // cotangent.
  void Send(Symbol part, Domain domain, int n, bool is_guarded) {
    if (!part || !is_active_[n]) return;
    if (expression_.nodes[n].domain != domain)
      part = Reduce(Reducer::kSum, part, kShared, domain);
    cotangents_[n] = cotangents_[n] + part;
    is_guarded_[n] = is_guarded_[n] || is_guarded;
  }

  void Pull(int n) {
    const Node& node = expression_.nodes[n];
    const Symbols operands = OperandsOf(node, values_);
    const bool absorbs = is_guarded_[n] || Absorbs(node);
    builder_.absorbs = absorbs;
    if (node.kind == Kind::kGather) {
      const Domain source = expression_.nodes[node.operands[0]].domain;
      Send(Reduce(Reducer::kSum, cotangents_[n], source, node.domain,
                  MapOf(operands)),
           source, node.operands[0], true);
    } else if (node.kind == Kind::kReduce) {
      Send(PullReduce(n, operands), node.from, node.operands[0],
           node.reducer > Reducer::kMean);
    } else {
      for (size_t i = 0; i < operands.size(); ++i) {
        if (!is_active_[node.operands[i]]) continue;
        Send(PullOne(n, operands, i), node.domain, node.operands[i],
             absorbs || node.Is(Elementwise::kWhere));
      }
    }
  }

  Symbol PullReduce(int n, const Symbols& operands) {
    const Node& node = expression_.nodes[n];
    Symbol g = cotangents_[n];
    if (node.reducer == Reducer::kMean)
      g = Div(g, Maximum(Degrees(builder_, node.domain), 1));
    g = Gather(g, MapOf(operands));
    if (node.reducer == Reducer::kProd)
      return AbsorbingMul(g, OtherProducts(operands));
    return node.reducer > Reducer::kMean ? Where(Won(n), g, 0) : g;
  }

  Symbol PullOne(int n, const Symbols& operands, size_t i) {
    const Node& node = expression_.nodes[n];
    const Shape& shape = operands[i]->shape;
    const Symbol g = cotangents_[n];
    const bool absorbs = builder_.absorbs;
    switch (node.kind) {
      case Kind::kElementwise: {
        const Symbol partial =
            PartialsOf(node.function, operands, values_[n], g)[i];
        return partial ? SumTo(partial, shape) : partial;
      }
      case Kind::kReshape:
        return Reshape(g, shape);
      case Kind::kBroadcast:
        return SumTo(g, shape);
      case Kind::kReduceFeatures:
        return Broadcast(g, shape);
      case Kind::kSlice:
        return Pad(g, node.axis, node.start, node.step, shape[node.axis]);
      case Kind::kPad:
        return Slice(g, node.axis, node.start, node.step, shape[node.axis]);
      case Kind::kConcat: {
        int64_t start = 0;
        for (size_t k = 0; k < i; ++k) start += operands[k]->shape[node.axis];
        return Slice(g, node.axis, start, 1, shape[node.axis]);
      }
      case Kind::kTranspose:
        return Transpose(g);
      case Kind::kMatmul:
        return i == 0 ? Matmul(g, Transpose(operands[1]), absorbs)
                      : Outer(operands[0], g, absorbs);
      case Kind::kOuter:
        return i == 0 ? Matmul(operands[1], Transpose(g), absorbs)
                      : Matmul(operands[0], g, absorbs);
      case Kind::kSurrogate:
        return i == 1 ? g : Symbol();
      case Kind::kOtherProducts:
        return OtherProductsAlong(operands, i, g);
      default:  // Winners, masks of them, and dropout are piecewise constant.
        return {};
    }
  }

  std::vector<bool> is_active_;
  std::vector<bool> is_guarded_;
  Symbols cotangents_;
};

}  // namespace

Derivative JvpOf(const Expression& expression, size_t num_results,
                 const std::vector<bool>& active) {
  return ForwardMode(expression, num_results).Run(num_results, active);
}

Derivative VjpOf(const Expression& expression, const std::vector<bool>& given,
                 const std::vector<bool>& wanted) {
  return ReverseMode(expression, given.size()).Run(given, wanted);
}

}  // namespace edgefold::internal
