#include "kernels/attention/attention_expression.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/message/builder.h"

namespace edgefold::internal {
namespace {

using namespace symbolic;  // NOLINT(google-build-using-namespace)

// The scores of which `weights` is the softmax, if it is one.
Symbol ScoresOf(Symbol weights) {
  if (!weights->IsProduct() || !weights.operand(0)->Is(Elementwise::kExp) ||
      !weights.operand(0).operand(0)->Is(Elementwise::kSub)) {
    return {};
  }
  const Symbol scores = weights.operand(0).operand(0).operand(0);
  return EdgeSoftmax(scores) == weights ? scores : Symbol();
}

// Each method takes one layer off the expression, or returns false.
class AttentionMatcher {
 public:
  explicit AttentionMatcher(const Expression& expression)
      : expression_(expression), builder_(Builder::WithInputsOf(expression)) {}

  std::optional<MatchedAttention> Match() {
    const Symbol sum =
        builder_.CopyAll(expression_)[expression_.output_nodes[0]];
    if (sum->kind != Kind::kReduce || sum->reducer != Reducer::kSum ||
        sum->shape.size() != 2 || sum->size() == 0 ||
        !sum.operand(0)->IsProduct()) {
      return std::nullopt;
    }
    heads_ = sum->shape[0];
    const bool matches =
        EitherWay(sum.operand(0), [&](Symbol values, Symbol weights) {
          return values->shape == sum->shape &&
                 weights->shape == Shape{heads_, 1} &&
                 Read(Role::kValues, values, kSources) &&
                 Weights(Unreshaped(weights));
        });
    if (!matches || !std::isfinite(constant_)) return std::nullopt;
    ByRole<std::optional<ArraySpec>> specs;
    for (size_t i = 0; i < specs.values.size(); ++i) {
      if (!inputs_.values[i]) continue;
      ArraySpec& spec =
          specs.values[i].emplace(expression_.inputs[inputs_.values[i]->axis]);
      const auto role = static_cast<Role>(i);
      if (role == Role::kBias ||
          (score_ == Score::kGat && role <= Role::kDestination))
        spec.features = {heads_};
    }
    MatchedAttention matched{
        DescribeAttention(score_, specs, constant_, dropout_), {}};
    for (size_t i = 0; i < matched.attention.roles.size(); ++i) {
      const Symbol input = inputs_[matched.attention.roles[i]];
      matched.arguments.push_back(static_cast<int>(input->axis));
      // The kernels take a scalar for each head in any shape.
      matched.attention.inputs[i].features = input->shape;
    }
    return matched;
  }

 private:
  // Tries the two operands in both orders, and forgets a try that fails.
  template <class Try>
  bool EitherWay(Symbol x, const Try& matches) {
    const ByRole<Symbol> before = inputs_;
    for (size_t i = 0; i < 2; ++i) {
      if (matches(x.operand(i), x.operand(1 - i))) return true;
      inputs_ = before;
    }
    return false;
  }

  bool Read(Role role, Symbol x, Domain domain) {
    if (x->IsPlainGather()) x = x.operand(0);
    if (x->kind != Kind::kInput || x->domain != domain) return false;
    inputs_[role] = x;
    return true;
  }

  bool Weights(Symbol x) {
    if (x->IsProduct() && x.operand(1)->kind == Kind::kDropout) {
      dropout_ = x.operand(1)->number;
      inputs_[Role::kSeed] = x.operand(1).operand(0);
      x = Unreshaped(x.operand(0));
    }
    const Symbol scores = ScoresOf(x);
    if (!scores) return false;
    x = Unreshaped(scores);
    if (!x->Is(Elementwise::kAdd)) return Scores(x);
    return EitherWay(x, [&](Symbol bias, Symbol rest) {
      return bias->size() == heads_ && rest->size() == heads_ &&
             Read(Role::kBias, Unreshaped(bias), kEdges) &&
             Scores(Unreshaped(rest));
    });
  }

  bool Scores(Symbol x) {
    score_ = Score::kGat;
    if (LeakySum(x)) return true;
    const bool is_scaled =
        (x->Is(Elementwise::kMul) || x->Is(Elementwise::kDiv)) &&
        x.operand(1)->kind == Kind::kConstant;
    constant_ = is_scaled ? x.operand(1)->number : 1;
    if (x->Is(Elementwise::kDiv)) constant_ = 1 / constant_;
    if (is_scaled) x = Unreshaped(x.operand(0));
    if (x->kind != Kind::kReduceFeatures || x->reducer != Reducer::kSum ||
        x->shape != Shape{heads_, 1} || !x.operand(0)->Is(Elementwise::kMul)) {
      return false;
    }
    score_ = Score::kDot;
    if (Ends(x.operand(0))) return true;
    score_ = Score::kGatV2;
    return !is_scaled &&
           EitherWay(x.operand(0), [&](Symbol weight, Symbol hidden) {
             return weight->shape == hidden->shape &&
                    Read(Role::kWeight, weight, kShared) && LeakySum(hidden);
           });
  }

  bool LeakySum(Symbol x) {
    if (!x->Is(Elementwise::kLeakyRelu) || !x.operand(0)->Is(Elementwise::kAdd))
      return false;
    constant_ = x.operand(1)->number;
    return Ends(x.operand(0));
  }

  bool Ends(Symbol x) {
    return EitherWay(x, [&](Symbol u, Symbol v) {
      return u->shape == v->shape && Read(Role::kSource, u, kSources) &&
             Read(Role::kDestination, v, kDestinations);
    });
  }

  const Expression& expression_;
  Builder builder_;
  ByRole<Symbol> inputs_;
  Score score_ = Score::kDot;
  int64_t heads_ = 0;
  double constant_ = 1;
  double dropout_ = 0;
};

}  // namespace

Expression ExpressionOf(const AttentionSpec& attention) {
  Builder builder(/*is_literal=*/true);
  ByRole<Symbol> in;
  for (size_t i = 0; i < attention.inputs.size(); ++i)
    in[attention.roles[i]] = OnEdges(builder.Input(attention.inputs[i]));
  const Symbol u = in[Role::kSource];
  const Symbol v = in[Role::kDestination];
  const Shape per_head = {attention.heads(), 1};
  Symbol scores;
  if (attention.score == Score::kDot) {
    scores = SumTo(u * v, per_head) * attention.constant;
  } else if (attention.score == Score::kGat) {
    scores = Reshape(LeakyRelu(u + v, attention.constant), per_head);
  } else {
    scores = SumTo(LeakyRelu(u + v, attention.constant) * in[Role::kWeight],
                   per_head);
  }
  if (in[Role::kBias]) scores = scores + Reshape(in[Role::kBias], per_head);
  Symbol weights = EdgeSoftmax(scores);
  if (in[Role::kSeed])
    weights =
        weights * DropoutFactors(in[Role::kSeed], attention.dropout, per_head);
  builder.Output(
      attention.out(),
      Reduce(Reducer::kSum, AbsorbingMul(weights, in[Role::kValues])));
  return builder.Finish();
}

std::optional<MatchedAttention> MatchAttention(const Expression& expression) {
  if (expression.outputs.size() != 1) return std::nullopt;
  return AttentionMatcher(expression).Match();
}

bool IsSoftmax(const Expression& expression) {
  if (expression.inputs.size() != 1 || expression.outputs.size() != 1)
    return false;
  Builder builder = Builder::WithInputsOf(expression);
  const Symbol scores =
      ScoresOf(builder.CopyAll(expression)[expression.output_nodes[0]]);
  return scores && scores->kind == Kind::kInput && scores->domain == kEdges;
}

}  // namespace edgefold::internal
