#include "autograd/eager_backend.h"

#include <algorithm>
#include <atomic>

#include "kernels/layout/strided.h"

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

// A node owns the nodes that it was computed from. They are queued here and
// freed in a loop, since recursion down a long tape would overflow the stack.
void Free(TapeNode* node) {
  thread_local TapeNode* waiting = nullptr;
  thread_local bool is_freeing = false;
  node->next_to_free = std::exchange(waiting, node);
  if (std::exchange(is_freeing, true)) return;
  while (waiting != nullptr)
    delete std::exchange(waiting, waiting->next_to_free);
  is_freeing = false;
}

}  // namespace

Variable EagerBackend::MakeVariable(Array value, TapeNode::Result origin) {
  Variable variable(std::move(value));
  variable.node_ = std::move(origin.node);
  variable.result_ = origin.index;
  return variable;
}

TapeNode::Ptr EagerBackend::Record(const Context& context, size_t num_results,
                                   const Values& operands,
                                   TapeNode::Pullback pullback) {
  TapeNode node{NextNumber(), num_results, {}, std::move(pullback), context};
  for (const Value& operand : operands) {
    node.operands.push_back(OriginOf(AsVariable(operand)));
  }
  return {new TapeNode(std::move(node)), Free};
}

TapeNode::Ptr EagerBackend::RecordCall(const FunctionPtr& function,
                                       const Values& inputs,
                                       const std::vector<Array>& outputs,
                                       const std::vector<bool>& wanted) const {
  Values saved = inputs;
  saved.insert(saved.end(), outputs.begin(), outputs.end());
  const std::vector<bool> to_save = function->PrimalsToSave(wanted);
  for (size_t i = 0; i < saved.size(); ++i) {
    if (!to_save[i]) saved[i].reset();
  }
  const auto pullback = [caller = *this, function, saved, wanted](
                            const TapeNode::Ptr& self,
                            const Values& cotangents) {
    Values primals = saved;
    for (size_t i = 0; i < function->outputs().size(); ++i) {
      Value& output = primals[wanted.size() + i];
      if (!output.has_value()) continue;
      output = MakeVariable(std::any_cast<Array>(output),
                            {i < self->num_results ? self : nullptr, i});
    }
    EagerBackend backend = caller;
    return function->Vjp(backend, primals, cotangents, wanted);
  };
  return Record(context_, function->num_results(), inputs, pullback);
}

Values EagerBackend::Apply(const FunctionPtr& function, const Values& inputs) {
  std::vector<TensorView> views;
  std::vector<bool> wanted;
  Values primals;
  Values tangents;
  for (const Value& input : inputs) {
    const Variable& variable = AsVariable(input);
    views.push_back(variable.value());
    wanted.push_back(variable.requires_grad());
    primals.emplace_back(MakeVariable(variable.value(), OriginOf(variable)));
    tangents.push_back(variable.tangent_ ? Value(*variable.tangent_) : Value());
  }
  const bool has_tangent = std::ranges::any_of(tangents, &Value::has_value);
  const bool needs_grad = std::ranges::count(wanted, true) > 0;
  const FunctionPtr run =
      has_tangent || needs_grad ? function->WithResiduals() : function;
  const std::vector<Array> outputs = run->Forward(context_, graph_, views);
  const TapeNode::Ptr node =
      needs_grad ? RecordCall(run, inputs, outputs, wanted) : nullptr;
  Values results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool is_result = i < run->num_results();
    primals.emplace_back(
        MakeVariable(outputs[i], {is_result ? node : nullptr, i}));
    if (is_result) results.push_back(primals.back());
  }
  if (!has_tangent) return results;
  const Values derivatives = run->Jvp(*this, primals, tangents);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!derivatives[i].has_value()) continue;
    results[i] = AsVariable(results[i]).WithTangent(AsVariable(derivatives[i]));
  }
  return results;
}

Value EagerBackend::Add(const Value& a, const Value& b) {
  return Sum(context_, AsVariable(a), AsVariable(b));
}

Variable EagerBackend::Sum(const Context& context, const Variable& a,
                           const Variable& b) {
  const auto pullback = [](const TapeNode::Ptr& /*self*/,
                           const Values& cotangents) {
    return Values(2, cotangents[0]);
  };
  const bool needs_grad = a.requires_grad() || b.requires_grad();
  Variable sum = MakeVariable(
      AddFeatures(context, a.value(), b.value()),
      {needs_grad ? Record(context, 1, {a, b}, pullback) : nullptr, 0});
  if (a.tangent_ && b.tangent_) {
    return sum.WithTangent(Sum(context, *a.tangent_, *b.tangent_));
  }
  sum.tangent_ = a.tangent_ ? a.tangent_ : b.tangent_;
  return sum;
}

}  // namespace edgefold::internal
