// The rules for the shapes of Messages, and the errors that a user sees.

#include <algorithm>
#include <optional>
#include <string_view>

#include "kernels/errors.h"
#include "kernels/message/script.h"

namespace edgefold::internal {
namespace {

using Operands = std::span<const StepType>;
using Integers = std::span<const int64_t>;

bool IsOneOf(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

bool IsMessage(const StepType& type) {
  return type.form == Form::kMessage || type.form == Form::kMask;
}

std::optional<Shape> Stretch(const Shape& a, const Shape& b) {
  Shape shape = WithRank(a, b.size());
  const Shape other = WithRank(b, a.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) {
      shape[axis] = other[axis];
    } else if (other[axis] != 1 && other[axis] != shape[axis]) {
      return std::nullopt;
    }
  }
  return shape;
}

Shape WithMessage(const Shape& a, const Shape& b) {
  const bool ranks_fit = a.empty() || b.empty() || a.size() == b.size();
  if (const auto shape = Stretch(a, b); shape && ranks_fit) return *shape;
  Fail("Messages must have ",
       ranks_fit ? "equal sizes, or size 1, on each axis"
                 : "the same number of axes unless one has shape () (add an "
                   "axis of size 1 where one should stretch)",
       ", but their shapes are ", ShapeString(a), " and ", ShapeString(b));
}

Shape WithShared(const Shape& message, const Shape& shared) {
  const bool ranks_fit = shared.size() <= std::max<size_t>(message.size(), 1);
  if (const auto shape = Stretch(message, shared); shape && ranks_fit)
    return *shape;
  Fail("an array of shape ", ShapeString(shared),
       ", which every edge would share, does not fit a Message of shape ",
       ShapeString(message),
       "; if it has a row for each edge or node, wrap it in ef.edge, ef.src or "
       "ef.dst");
}

Shape BroadcastAll(Operands operands) {
  if (std::ranges::none_of(operands, IsMessage))
    Fail<TypeError>("one of the operands must be a Message");
  Shape shape;
  for (const StepType& operand : operands) {
    if (IsMessage(operand)) shape = WithMessage(shape, operand.shape);
  }
  for (const StepType& operand : operands) {
    if (operand.form == Form::kShared) shape = WithShared(shape, operand.shape);
  }
  return shape;
}

void CheckMask(const StepType& type, std::string_view argument) {
  if (type.form != Form::kMask) {
    Fail<TypeError>(argument,
                    " must be a mask, which is what comparing a Message gives, "
                    "as in ef.edge(x) > 0");
  }
}

int64_t CheckedAxis(int64_t axis, const Shape& shape) {
  const int64_t ndim = std::ssize(shape);
  if (axis < -ndim || axis >= ndim) {
    Fail("axis ", axis, " is out of range for a Message of shape ",
         ShapeString(shape), ", which is the shape of one edge's value");
  }
  return axis < 0 ? axis + ndim : axis;
}

// `integers` has keepdims, and then the axes.
Shape Reduced(const Shape& shape, Integers integers) {
  std::vector<bool> is_reduced(shape.size());
  for (const int64_t given : integers.subspan(1)) {
    const int64_t axis = CheckedAxis(given, shape);
    if (is_reduced[axis]) Fail("axis ", given, " is repeated");
    is_reduced[axis] = true;
  }
  Shape result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!is_reduced[axis]) {
      result.push_back(shape[axis]);
    } else if (integers[0] != 0) {
      result.push_back(1);
    }
  }
  return result;
}

Shape Reshaped(const Shape& shape, Integers wanted) {
  CheckAxes(std::ssize(wanted) + 1);
  Shape result(wanted.begin(), wanted.end());
  const auto unknown = std::ranges::find(result, -1);
  if (unknown != result.end()) *unknown = 1;
  double known = 1;  // A product of absurd sizes would overflow an integer.
  for (const int64_t size : result) known *= static_cast<double>(size);
  const int64_t size = NumElements(shape);
  bool fits = std::ranges::none_of(result, [](int64_t n) { return n < 0; }) &&
              (known <= static_cast<double>(size) || size == 0);
  if (fits && unknown != result.end()) {
    fits = known > 0;
    if (fits) *unknown = size / NumElements(result);
  }
  if (!fits || NumElements(result) != size) {
    Fail("a Message of shape ", ShapeString(shape), " cannot be reshaped to ",
         ShapeString(wanted), "; these are the shapes of one edge's value");
  }
  return result;
}

// `integers` has the axis, the start, the step and the count.
Shape Sliced(Shape shape, Integers integers) {
  const int64_t axis = CheckedAxis(integers[0], shape);
  const int64_t start = integers[1];
  const int64_t step = integers[2];
  const int64_t count = integers[3];
  const int64_t size = shape[axis];
  const bool fits =
      count == 0 ||
      (count > 0 && start >= 0 && start < size && step != 0 &&
       count - 1 <= (step > 0 ? (size - 1 - start) / step : -(start / step)));
  if (!fits) {
    Fail(count, " elements from ", start, " in steps of ", step,
         " do not lie on axis ", axis, " of a Message of shape ",
         ShapeString(shape));
  }
  shape[axis] = count;
  return shape;
}

StepType Concatenated(Operands parts, int64_t given_axis) {
  if (std::ranges::none_of(parts, IsMessage))
    Fail<TypeError>("concat needs at least one Message");
  const int64_t axis = CheckedAxis(given_axis, parts[0].shape);
  StepType result{Form::kMask, parts[0].shape};
  result.shape[axis] = 0;
  for (const StepType& part : parts) {
    Shape others = part.shape;
    if (others.size() == result.shape.size()) others[axis] = result.shape[axis];
    if (others != result.shape) {
      Fail("concat needs shapes that differ only on axis ", given_axis,
           ", but got ", ShapeString(parts[0].shape), " and ",
           ShapeString(part.shape));
    }
    result.shape[axis] += part.shape[axis];
    if (part.form != Form::kMask) result.form = Form::kMessage;
  }
  return result;
}

Shape Multiplied(Shape rows, const Shape& matrix) {
  if (rows.empty() || matrix.size() != 2 || rows.back() != matrix[0]) {
    Fail(
        "m @ w needs a w of shape (F, G), where F is the last size of m, but "
        "their shapes are ",
        ShapeString(rows), " and ", ShapeString(matrix),
        matrix.size() > 2
            ? "; for a matrix on each edge or for each type, use ef.edge(w)"
            : "");
  }
  rows.back() = matrix[1];
  return rows;
}

}  // namespace

StepType TypeOfStep(std::string_view op, Operands operands, Integers integers) {
  const auto takes = [&](size_t count, size_t least_integers = 0) {
    return operands.size() == count && integers.size() >= least_integers;
  };
  if (op == "concat" && integers.size() == 1)
    return Concatenated(operands, integers[0]);
  if (takes(2) &&
      IsOneOf(op, {"add", "sub", "mul", "div", "pow", "maximum", "minimum",
                   "at_least", "at_most", "elu", "leaky_relu"})) {
    return {Form::kMessage, BroadcastAll(operands)};
  }
  if (takes(2) && IsOneOf(op, {"eq", "ne", "lt", "le"}))
    return {Form::kMask, BroadcastAll(operands)};
  if ((takes(2) && IsOneOf(op, {"and", "or"})) || (takes(1) && op == "not")) {
    for (const StepType& operand : operands)
      CheckMask(operand, "each operand of &, | and ~");
    return {Form::kMask, BroadcastAll(operands)};
  }
  if (takes(3) && op == "where") {
    CheckMask(operands[0], "the first argument of where");
    return {Form::kMessage, BroadcastAll(operands)};
  }
  if (takes(2) && op == "matmul")
    return {Form::kMessage, Multiplied(operands[0].shape, operands[1].shape)};
  if (takes(1) && IsMessage(operands[0])) {
    const auto& [form, shape] = operands[0];
    if (IsOneOf(op, {"neg", "abs", "exp", "log", "sqrt", "sin", "cos", "tanh",
                     "sigmoid", "relu", "silu", "softplus", "gelu",
                     "edge_softmax", "dropout"})) {
      return {Form::kMessage, shape};
    }
    if (op == "stop_gradient") return operands[0];
    if (op == "reshape") return {form, Reshaped(shape, integers)};
    if (takes(1, 4) && op == "slice") return {form, Sliced(shape, integers)};
    if (takes(1, 1) && IsOneOf(op, {"sum", "mean"}))
      return {Form::kMessage, Reduced(shape, integers)};
    if (takes(1, 1) && op == "softmax") {
      CheckedAxis(integers[0], shape);
      return {Form::kMessage, shape};
    }
  }
  Fail("a Message has no operation '", op, "' of ", operands.size(),
       " operands");
}

}  // namespace edgefold::internal
