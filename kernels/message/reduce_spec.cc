#include "kernels/message/reduce_spec.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "kernels/errors.h"
#include "kernels/message/builder.h"

namespace edgefold::internal {
namespace {

[[noreturn]] void RefuseShapes(const ArraySpec& lhs, const ArraySpec& rhs,
                               std::string_view wanted) {
  Fail(lhs.name, " and ", rhs.name, " must ", wanted,
       ", but their shapes after axis 0 are ", ShapeString(lhs.features),
       " and ", ShapeString(rhs.features));
}

Shape MessageShape(const ArraySpec& lhs, const ArraySpec& rhs) {
  if (lhs.features.empty()) return rhs.features;
  if (rhs.features.empty()) return lhs.features;
  if (lhs.features.size() != rhs.features.size()) {
    RefuseShapes(lhs, rhs,
                 "have the same number of axes unless one is 1-D (add an axis "
                 "of size 1 where one should stretch)");
  }
  Shape features = lhs.features;
  for (size_t axis = 0; axis < features.size(); ++axis) {
    const int64_t other = rhs.features[axis];
    if (features[axis] == 1) {
      features[axis] = other;
    } else if (other != 1 && other != features[axis]) {
      RefuseShapes(lhs, rhs, "have equal sizes, or size 1, on each later axis");
    }
  }
  return features;
}

ArraySpec OutOf(Reducer reducer, Shape features, DType dtype) {
  if (reducer > Reducer::kNone) {
    Fail("reducer has the unknown value ", static_cast<int>(reducer));
  }
  return {"out", reducer == Reducer::kNone ? Axis::kEdge : Axis::kDst,
          std::move(features), dtype};
}

Symbol Combined(Op op, Symbol lhs, Symbol rhs, const Shape& shape) {
  switch (op) {
    case Op::kAdd:
      return lhs + rhs;
    case Op::kSub:
      return lhs - rhs;
    case Op::kDiv:
      return lhs / rhs;
    default:
      return SumTo(lhs * rhs, shape);
  }
}

}  // namespace

ReduceSpec DescribeBinaryReduce(Reducer reducer, Op op, ArraySpec lhs,
                                ArraySpec rhs) {
  if (op > Op::kDot) Fail("op has the unknown value ", static_cast<int>(op));
  if (op == Op::kDot && (lhs.features.empty() || rhs.features.empty() ||
                         lhs.features.back() != rhs.features.back())) {
    RefuseShapes(lhs, rhs, "have equal last feature axes for dot");
  }
  Shape features = MessageShape(lhs, rhs);
  if (op == Op::kDot) features.back() = 1;
  ArraySpec out =
      OutOf(reducer, std::move(features), Promote(lhs.dtype, rhs.dtype));
  return {reducer, op, {std::move(lhs), std::move(rhs)}, std::move(out)};
}

ReduceSpec DescribeCopyReduce(Reducer reducer, ArraySpec data) {
  ArraySpec out = OutOf(reducer, data.features, data.dtype);
  return {reducer, std::nullopt, {std::move(data)}, std::move(out)};
}

std::string KeyOf(const ReduceSpec& reduce) {
  std::string key;
  const auto add = [&](auto number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof(number));
  };
  add(reduce.reducer);
  add(reduce.op.value_or(Op::kMul));
  add(reduce.out.axis);
  for (const ArraySpec& spec : reduce.inputs) {
    add(spec.axis);
    add(spec.dtype);
    add(spec.features.size());
    std::ranges::for_each(spec.features, add);
  }
  return key;
}

Expression ExpressionOf(const ReduceSpec& reduce) {
  Builder builder(/*is_literal=*/true);
  Symbol message = OnEdges(builder.Input(reduce.inputs[0]));
  if (reduce.op) {
    const Symbol rhs = OnEdges(builder.Input(reduce.inputs[1]));
    message = Combined(*reduce.op, message, rhs, reduce.out.features);
  }
  builder.Output(reduce.out, reduce.reducer == Reducer::kNone
                                 ? message
                                 : Reduce(reduce.reducer, message));
  return builder.Finish();
}

}  // namespace edgefold::internal
