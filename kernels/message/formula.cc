#include "kernels/message/formula.h"

#include <string_view>
#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

[[noreturn]] void RefuseShapes(const ArraySpec& lhs, const ArraySpec& rhs,
                               std::string_view wanted) {
  Fail(lhs.name, " and ", rhs.name, " must ", wanted,
       ", but their shapes after axis 0 are ", ShapeString(lhs.features),
       " and ", ShapeString(rhs.features));
}

Shape Broadcast(const ArraySpec& lhs, const ArraySpec& rhs) {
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

Formula Reducing(Reducer reducer, Shape features, DType dtype) {
  if (reducer > Reducer::kNone) {
    Fail("reducer has the unknown value ", static_cast<int>(reducer));
  }
  const bool per_edge = reducer == Reducer::kNone;
  Formula formula;
  formula.outputs = {
      {"out", per_edge ? Axis::kEdge : Axis::kDst, std::move(features), dtype}};
  formula.average = reducer == Reducer::kMean;
  formula.reducer = per_edge || formula.average ? Reducer::kSum : reducer;
  return formula;
}

}  // namespace

Formula BinaryReduceFormula(Reducer reducer, Op op, ArraySpec lhs,
                            ArraySpec rhs) {
  if (op > Op::kDot) Fail("op has the unknown value ", static_cast<int>(op));
  if (op == Op::kDot && (lhs.features.empty() || rhs.features.empty() ||
                         lhs.features.back() != rhs.features.back())) {
    RefuseShapes(lhs, rhs, "have equal last feature axes for dot");
  }
  Shape features = Broadcast(lhs, rhs);
  if (op == Op::kDot) features.back() = 1;
  Formula formula =
      Reducing(reducer, std::move(features), Promote(lhs.dtype, rhs.dtype));
  formula.inputs = {std::move(lhs), std::move(rhs)};
  formula.ops = {Op::kMul, op == Op::kDot ? Op::kMul : op};
  return formula;
}

Formula CopyReduceFormula(Reducer reducer, ArraySpec data) {
  Formula formula = Reducing(reducer, data.features, data.dtype);
  formula.inputs = {std::move(data)};
  formula.ops = {Op::kMul};
  return formula;
}

}  // namespace edgefold::internal
