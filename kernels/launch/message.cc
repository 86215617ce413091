// The operations of the Message in kernels/fold.h. Each is a step of a Script.

#include <memory>
#include <numeric>
#include <utility>

#include "kernels/attention/attention_spec.h"
#include "kernels/errors.h"
#include "kernels/fold.h"
#include "kernels/launch/message_node.h"

namespace edgefold {
namespace {

using internal::MessageNode;

std::shared_ptr<MessageNode> NewNode(const char* op,
                                     const std::vector<Message>& operands,
                                     Shape integers) {
  auto node = std::make_shared<MessageNode>();
  std::vector<internal::StepType> types;
  for (const Message& operand : operands) {
    node->operands.push_back(operand.node());
    types.push_back(operand.node()->type);
  }
  node->type = TypeOfStep(op, types, integers);
  node->step = {op, {}, std::move(integers)};
  return node;
}

Message Step(const char* op, const std::vector<Message>& operands,
             Shape integers = {}) {
  return Message(NewNode(op, operands, std::move(integers)));
}

Message OverAxes(const char* op, const Message& x, std::optional<int64_t> axis,
                 bool keepdims) {
  Shape integers(axis ? 2 : 1 + x.shape().size());
  std::iota(integers.begin() + 1, integers.end(), axis.value_or(0));
  integers[0] = keepdims ? 1 : 0;
  return Step(op, {x}, std::move(integers));
}

Message Read(const char* op, const TensorView& x,
             const std::optional<TensorView>& map) {
  return internal::ReadMessage(op, {Array(x, nullptr)}, map);
}

}  // namespace

Message::Message(double number) {
  auto node = std::make_shared<MessageNode>();
  node->step = {"number", {}, {}, number};
  node->type = {internal::Form::kNumber, {}};
  node_ = std::move(node);
}

const Shape& Message::shape() const { return node_->type.shape; }

Message Message::Abs() const { return Step("abs", {*this}); }
Message Message::Exp() const { return Step("exp", {*this}); }
Message Message::Log() const { return Step("log", {*this}); }
Message Message::Sqrt() const { return Step("sqrt", {*this}); }
Message Message::Sin() const { return Step("sin", {*this}); }
Message Message::Cos() const { return Step("cos", {*this}); }
Message Message::Tanh() const { return Step("tanh", {*this}); }
Message Message::Sigmoid() const { return Step("sigmoid", {*this}); }
Message Message::Relu() const { return Step("relu", {*this}); }
Message Message::Silu() const { return Step("silu", {*this}); }
Message Message::Softplus() const { return Step("softplus", {*this}); }
Message Message::Gelu() const { return Step("gelu", {*this}); }
Message Message::Pow(double exponent) const {
  return Step("pow", {*this, exponent});
}
Message Message::Elu(double alpha) const { return Step("elu", {*this, alpha}); }
Message Message::LeakyRelu(double negative_slope) const {
  return Step("leaky_relu", {*this, negative_slope});
}
Message Message::Maximum(const Message& other) const {
  return Step("maximum", {*this, other});
}
Message Message::Minimum(const Message& other) const {
  return Step("minimum", {*this, other});
}
Message Message::StopGradient() const { return Step("stop_gradient", {*this}); }

Message Message::Clip(std::optional<double> min,
                      std::optional<double> max) const {
  const Message raised = min ? Step("at_least", {*this, *min}) : *this;
  return max ? Step("at_most", {raised, *max}) : raised;
}

Message Message::Sum(std::optional<int64_t> axis, bool keepdims) const {
  return OverAxes("sum", *this, axis, keepdims);
}
Message Message::Mean(std::optional<int64_t> axis, bool keepdims) const {
  return OverAxes("mean", *this, axis, keepdims);
}
Message Message::Softmax(int64_t axis) const {
  return Step("softmax", {*this}, {axis});
}
Message Message::Reshape(const Shape& shape) const {
  return Step("reshape", {*this}, shape);
}
Message Message::Slice(int64_t axis, int64_t start, int64_t count,
                       int64_t step) const {
  return Step("slice", {*this}, {axis, start, step, count});
}
Message Message::Matmul(const Message& matrix) const {
  return Step("matmul", {*this, matrix});
}
Message Message::EdgeSoftmax() const { return Step("edge_softmax", {*this}); }

Message Message::Dropout(double rate, uint64_t seed) const {
  internal::CheckDropout(rate);
  if (rate == 0) return *this;
  const std::shared_ptr<MessageNode> node = NewNode("dropout", {*this}, {});
  node->step.number = rate;
  const Array kept = Array::Empty({}, DTypeOf<uint64_t>::kValue);
  *kept.data<uint64_t>() = seed;
  node->inputs.push_back({kept});
  return Message(node);
}

Message Src(const TensorView& x, const std::optional<TensorView>& map) {
  return Read("src", x, map);
}
Message Dst(const TensorView& x, const std::optional<TensorView>& map) {
  return Read("dst", x, map);
}
Message Edge(const TensorView& x, const std::optional<TensorView>& map) {
  return Read("edge", x, map);
}
Message Shared(const TensorView& x) { return Read("shared", x, std::nullopt); }

Message operator-(const Message& x) { return Step("neg", {x}); }
Message operator+(const Message& x, const Message& y) {
  return Step("add", {x, y});
}
Message operator-(const Message& x, const Message& y) {
  return Step("sub", {x, y});
}
Message operator*(const Message& x, const Message& y) {
  return Step("mul", {x, y});
}
Message operator/(const Message& x, const Message& y) {
  return Step("div", {x, y});
}
Message operator==(const Message& x, const Message& y) {
  return Step("eq", {x, y});
}
Message operator!=(const Message& x, const Message& y) {
  return Step("ne", {x, y});
}
Message operator<(const Message& x, const Message& y) {
  return Step("lt", {x, y});
}
Message operator<=(const Message& x, const Message& y) {
  return Step("le", {x, y});
}
Message operator>(const Message& x, const Message& y) {
  return Step("lt", {y, x});
}
Message operator>=(const Message& x, const Message& y) {
  return Step("le", {y, x});
}
Message operator&(const Message& x, const Message& y) {
  return Step("and", {x, y});
}
Message operator|(const Message& x, const Message& y) {
  return Step("or", {x, y});
}
Message operator~(const Message& mask) { return Step("not", {mask}); }

Message Where(const Message& mask, const Message& chosen,
              const Message& otherwise) {
  return Step("where", {mask, chosen, otherwise});
}

Message Concat(const std::vector<Message>& parts, int64_t axis) {
  return Step("concat", parts, {axis});
}

FoldReducer::FoldReducer(Reducer reducer) {
  if (reducer > Reducer::kNone)
    internal::Fail("reducer has the unknown value ", static_cast<int>(reducer));
  name_ = internal::NameOf(reducer);
}

}  // namespace edgefold
