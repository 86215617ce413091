#include "autograd/rules/batch.h"

#include <algorithm>
#include <utility>

#include "autograd/function.h"
#include "kernels/message/builder.h"

namespace edgefold::internal {
namespace {

class Batcher {
 public:
  Batcher(const Expression& expression, int64_t size)
      : expression_(expression), builder_(expression.is_literal), size_(size) {}

  std::optional<Expression> Run(const std::vector<bool>& batched) {
    std::vector<Symbol> inputs;
    for (size_t i = 0; i < batched.size(); ++i) {
      const ArraySpec& spec = expression_.inputs[i];
      if (batched[i] &&
          (spec.axis == Axis::kNone || spec.kind == ArrayKind::kMap))
        return std::nullopt;
      inputs.push_back(
          builder_.Input(batched[i] ? WithSamples(spec, size_) : spec));
    }
    for (const Node& node : expression_.nodes) {
      const bool is_input = node.kind == Kind::kInput;
      const bool has_samples =
          is_input ? bool{batched[node.axis]}
                   : std::ranges::any_of(node.operands, [&](int n) {
                       return bool{has_samples_[n]};
                     });
      const Symbol value = is_input ? inputs[node.axis]
                           : has_samples
                               ? WithSampleAxis(node)
                               : builder_.Copy(node, OperandsOf(node, values_));
      if (!value) return std::nullopt;
      values_.push_back(value);
      has_samples_.push_back(has_samples);
    }
    for (size_t o = 0; o < expression_.outputs.size(); ++o) {
      const ArraySpec& spec = expression_.outputs[o];
      const int n = expression_.output_nodes[o];
      if (spec.axis == Axis::kNone ||
          (spec.kind == ArrayKind::kWinners && !has_samples_[n]))
        return std::nullopt;
      builder_.Output(WithSamples(spec, size_), values_[n]);
    }
    return builder_.Finish();
  }

 private:
  Shape Sampled(Shape shape) const {
    shape.insert(shape.begin(), size_);
    return shape;
  }

  // Node `n`, ready to broadcast against samples of `ndim` axes.
  Symbol Aligned(int n, size_t ndim) const {
    if (!has_samples_[n]) return values_[n];
    return Reshape(values_[n],
                   Sampled(WithRank(expression_.nodes[n].shape, ndim)));
  }

  Symbol WithSampleAxis(Node node) {
    const bool broadcasts =
        node.kind == Kind::kElementwise || node.kind == Kind::kBroadcast;
    std::vector<Symbol> operands;
    for (const int n : node.operands) {
      const Node& operand = expression_.nodes[n];
      const bool is_map =
          operand.kind == Kind::kInput &&
          expression_.inputs[operand.axis].kind == ArrayKind::kMap;
      if (broadcasts) {
        operands.push_back(Aligned(n, node.shape.size()));
      } else {
        operands.push_back(is_map
                               ? values_[n]
                               : Broadcast(values_[n], Sampled(operand.shape)));
      }
    }
    if (node.kind == Kind::kOuter || node.kind == Kind::kTranspose) return {};
    if (node.kind == Kind::kMatmul) {
      if (has_samples_[node.operands[1]] || node.shape[0] != 1) return {};
      const Symbol rows = Reshape(
          operands[0], {1, size_ * node.shape[1], operands[0]->shape.back()});
      return Reshape(Matmul(rows, values_[node.operands[1]], node.absorbing),
                     Sampled(node.shape));
    }
    node.shape = Sampled(std::move(node.shape));
    if (node.kind == Kind::kSlice || node.kind == Kind::kPad ||
        node.kind == Kind::kConcat)
      ++node.axis;
    return builder_.Copy(node, operands);
  }

  const Expression& expression_;
  Builder builder_;
  int64_t size_;
  std::vector<Symbol> values_;
  std::vector<bool> has_samples_;
};

}  // namespace

std::optional<Expression> BatchedExpression(const Expression& expression,
                                            const std::vector<bool>& batched,
                                            int64_t size) {
  return Batcher(expression, size).Run(batched);
}

}  // namespace edgefold::internal
