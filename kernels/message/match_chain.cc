#include "kernels/message/match_chain.h"

#include <algorithm>
#include <utility>

namespace edgefold::internal {
namespace {

class Matcher {
 public:
  explicit Matcher(const Expression& expression)
      : nodes_(expression.nodes), is_literal_(expression.is_literal) {}

  std::optional<MatchedChain> Match(int n) {
    const Node& top = nodes_[n];
    if (top.kind == Kind::kReduce) {
      if (top.from != kEdges || top.domain == kShared ||
          top.operands.size() > 1)
        return std::nullopt;
      chain_.average = top.reducer == Reducer::kMean;
      if (!chain_.average) chain_.reducer = top.reducer;
      if (chain_.average && top.domain != kDestinations) return std::nullopt;
      n = top.operands[0];
    } else if (top.domain != kEdges) {
      return std::nullopt;
    }
    Shape features = nodes_[n].shape;
    if (!Term(n)) {
      // The output keeps its own shape if that broadcasts as the message's
      // does.
      n = BaseOf(nodes_, n);
      if (WithRank(features, nodes_[n].shape.size()) != nodes_[n].shape)
        features = nodes_[n].shape;
    }
    chain_.outputs = {{"out", top.domain.axis, std::move(features), {}}};
    if (!AddSum(n) && !AddProduct(n)) return std::nullopt;
    return Finish();
  }

 private:
  struct Read {
    int source;
    ArraySpec spec;
    Op op = Op::kMul;
    bool averages = false;
  };

  // The node as a plain read of an array's row.
  std::optional<Read> Term(int n) const {
    const int base = BaseOf(nodes_, n);
    const Node& node = nodes_[base];
    Read read{base, {"", Axis::kEdge, nodes_[n].shape, {}}};
    if (node.domain != kEdges || node.size() == 0) return std::nullopt;
    if (node.kind == Kind::kInput || node.kind == Kind::kOtherProducts)
      return read;
    if (!node.IsPlainGather()) return std::nullopt;
    read.source = BaseOf(nodes_, node.operands[0]);
    read.spec.axis = nodes_[read.source].domain.axis;
    if (IsDividedByDegrees(nodes_[read.source])) {
      read.source = BaseOf(nodes_, nodes_[read.source].operands[0]);
      read.averages = true;
    }
    // A row of a table may be a matrix, which must not be copied for each node.
    if (nodes_[read.source].kind == Kind::kGather) return std::nullopt;
    return read;
  }

  // The gradient of a mean starts with g / max(degree, 1).
  bool IsDividedByDegrees(const Node& node) const {
    if (node.domain != kDestinations ||
        !(node.Is(Elementwise::kDiv) || node.Is(Elementwise::kAbsorbingDiv)) ||
        nodes_[node.operands[0]].domain != kDestinations) {
      return false;
    }
    const Node& divisor = nodes_[node.operands[1]];
    return divisor.Is(Elementwise::kMaximum) &&
           IsDegrees(nodes_, divisor.operands[0]) &&
           IsConstant(divisor.operands[1], 1);
  }

  bool IsConstant(int n, double number) const {
    return nodes_[n].kind == Kind::kConstant && nodes_[n].number == number;
  }

  bool AddSum(int n) {
    const Node& node = nodes_[n];
    if (!node.Is(Elementwise::kAdd) && !node.Is(Elementwise::kSub))
      return false;
    const std::optional<Read> x = Term(node.operands[0]);
    std::optional<Read> y = Term(node.operands[1]);
    if (!x || !y || x->averages || y->averages) return false;
    y->op = node.Is(Elementwise::kAdd) ? Op::kAdd : Op::kSub;
    reads_ = {*x, *y};
    return true;
  }

  bool AddProduct(int n) {
    const Node& node = nodes_[n];
    const bool sums =
        node.kind == Kind::kReduceFeatures && node.reducer == Reducer::kSum;
    return AddFactors(sums ? node.operands[0] : n, kDeepest);
  }

  bool AddTerm(int n, Op op) {
    std::optional<Read> read = Term(n);
    if (!read || (read->averages && (chain_.average || op == Op::kDiv)))
      return false;
    chain_.average |= read->averages;
    read->op = op;
    reads_.push_back(std::move(*read));
    return true;
  }

  bool AddFactors(int n, int depth) {
    const Node& node = nodes_[n];
    if (node.kind == Kind::kConstant) {
      chain_.factor *= node.number;
      return true;
    }
    if (node.kind != Kind::kElementwise) return AddTerm(n, Op::kMul);
    if (depth == 0) return false;
    const auto add = [&](size_t i) {
      return AddFactors(node.operands[i], depth - 1);
    };
    switch (node.function) {
      case Elementwise::kNeg:
        chain_.factor = -chain_.factor;
        return add(0);
      case Elementwise::kAbsorbingMul:
        absorbs_ = true;
        [[fallthrough]];
      case Elementwise::kMul:
        return add(0) && add(1);
      case Elementwise::kAbsorbingDiv:
        absorbs_ = true;
        [[fallthrough]];
      case Elementwise::kDiv:
        return add(0) && AddTerm(node.operands[1], Op::kDiv);
      case Elementwise::kWhere:
        return IsConstant(node.operands[2], 0) && Follow(node.operands[0]) &&
               add(1);
      default:
        return false;
    }
  }

  bool Follow(int mask) {
    const Node& won = nodes_[BaseOf(nodes_, mask)];
    if (won.kind != Kind::kWon || winners_) return false;
    winners_ = {BaseOf(nodes_, won.operands[0]),
                {"winners", Axis::kDst, nodes_[mask].shape, kInt32,
                 ArrayKind::kWinners}};
    return true;
  }

  std::optional<MatchedChain> Finish() {
    // In a literal expression, only the derivatives of max, min and prod
    // absorb. The first two visit no edge that loses, which leaves nothing to
    // absorb.
    chain_.zero_absorbs = absorbs_ && !winners_;
    const bool is_scaled = chain_.factor != 1 || winners_;
    if (reads_.empty() ||
        std::ssize(reads_) > (is_literal_ ? Chain::kMostTerms : 2) ||
        (absorbs_ && !is_literal_) ||
        (is_scaled && chain_.reducer != Reducer::kSum)) {
      return std::nullopt;
    }
    // This is the order that DivideBeforeScaling expects.
    std::ranges::stable_sort(reads_, {}, [&](const Read& read) {
      if (read.op == Op::kDiv) return 1;
      return nodes_[read.source].kind == Kind::kOtherProducts ? 2 : 0;
    });
    if (reads_[0].op != Op::kMul) return std::nullopt;
    for (const Read& read : reads_) chain_.ops.push_back(read.op);
    if (winners_) {
      chain_.winners = Winners::kFollow;
      reads_.push_back(*winners_);
    }
    MatchedChain matched{std::move(chain_), {}};
    for (Read& read : reads_) {
      matched.chain.inputs.push_back(std::move(read.spec));
      matched.sources.push_back(read.source);
    }
    return matched;
  }

  static constexpr int kDeepest = 8;

  const std::vector<Node>& nodes_;
  bool is_literal_;
  Chain chain_;
  std::vector<Read> reads_;
  std::optional<Read> winners_;
  bool absorbs_ = false;
};

}  // namespace

std::optional<MatchedChain> MatchChain(const Expression& expression, int node) {
  return Matcher(expression).Match(node);
}

}  // namespace edgefold::internal
