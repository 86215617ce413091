#include "autograd/eager_backend.h"

#include <algorithm>
#include <atomic>

#include "kernels/element_types.h"
#include "kernels/strided.h"

namespace edgefold::internal {
namespace {

using eager::Variable;

uint64_t NextNumber() {
  static std::atomic<uint64_t> next = 0;
  return next++;
}

const Variable& AsVariable(const Value& value) {
  return std::any_cast<const Variable&>(value);
}

Array DenseCopy(const Array& array) {
  Array copy = Array::Empty(array.shape(), array.dtype());
  CopyFeatures(Context(1), array, copy);
  return copy;
}

Array DenseSum(const Array& a, const Array& b) {
  Array sum = DenseCopy(a);
  const Array other = b.IsContiguous() ? b : DenseCopy(b);
  VisitFeatureType(sum.dtype(), [&]<class T>() {
    for (int64_t i = 0; i < sum.size(); ++i) {
      sum.data<T>()[i] = Convert<T>(Convert<Wide<T>>(sum.data<T>()[i]) +
                                    Convert<Wide<T>>(other.data<T>()[i]));
    }
  });
  return sum;
}

}  // namespace

Variable EagerBackend::Leaf(Array value, bool requires_grad) {
  Variable leaf;
  leaf.node_ = std::make_shared<TapeNode>(
      TapeNode{std::move(value), requires_grad, NextNumber(), {}, {}});
  return leaf;
}

Variable EagerBackend::Record(Array value, const Values& operands,
                              std::function<Values(const Variable&)> pullback) {
  TapeNode node{std::move(value), false, NextNumber(), {}, {}};
  for (const Value& operand : operands) {
    const auto& parent = AsVariable(operand).node_;
    node.requires_grad |= parent->requires_grad;
    node.parents.push_back(parent->requires_grad ? parent : nullptr);
  }
  if (node.requires_grad) node.pullback = std::move(pullback);
  Variable result;
  result.node_ = std::make_shared<TapeNode>(std::move(node));
  return result;
}

Variable EagerBackend::WithoutTangent(Variable variable) {
  variable.tangent_.reset();
  return variable;
}

Value EagerBackend::Apply(const FunctionPtr& function, const Values& inputs) {
  std::vector<TensorView> views;
  std::vector<bool> wanted;
  Values tangents;
  for (const Value& input : inputs) {
    const Variable& variable = AsVariable(input);
    views.push_back(variable.value());
    wanted.push_back(variable.requires_grad());
    tangents.push_back(variable.tangent_ ? Value(*variable.tangent_) : Value());
  }
  const bool pushes = std::ranges::any_of(tangents, &Value::has_value);
  const bool pulls = std::ranges::count(wanted, true) > 0;
  if (!pushes && !pulls) {
    return Leaf(function->Forward(context_, graph_, views)[0], false);
  }

  const FunctionPtr recorded = function->WithResiduals();
  const std::vector<Array> outputs = recorded->Forward(context_, graph_, views);
  Values primals = inputs;
  for (size_t i = 1; i < outputs.size(); ++i) {
    primals.emplace_back(Leaf(outputs[i], false));
  }
  Values saved = primals;
  const std::vector<bool> to_save = recorded->PrimalsToSave(wanted);
  for (size_t i = 0; i < saved.size(); ++i) {
    if (!to_save[i]) saved[i].reset();
  }
  const Variable result = Record(
      outputs[0], inputs,
      [self = *this, recorded, saved, wanted](const Variable& cotangent) {
        EagerBackend backend = self;
        return recorded->Vjp(backend, saved, cotangent, wanted);
      });
  if (!pushes) return result;
  for (Value& primal : primals) primal = WithoutTangent(AsVariable(primal));
  return result.WithTangent(
      AsVariable(recorded->Jvp(*this, primals, tangents)));
}

Value EagerBackend::Add(const Value& a, const Value& b) {
  return Sum(AsVariable(a), AsVariable(b));
}

Variable EagerBackend::Sum(const Variable& a, const Variable& b) {
  Variable sum = Record(
      DenseSum(a.value(), b.value()), {a, b},
      [](const Variable& cotangent) { return Values{cotangent, cotangent}; });
  if (a.tangent_ && b.tangent_) {
    return sum.WithTangent(Sum(*a.tangent_, *b.tangent_));
  }
  sum.tangent_ = a.tangent_ ? a.tangent_ : b.tangent_;
  return sum;
}

}  // namespace edgefold::internal
