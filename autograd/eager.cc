#include "autograd/eager.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

#include "autograd/eager_backend.h"
#include "autograd/reduce_function.h"
#include "kernels/errors.h"
#include "kernels/launch.h"

namespace edgefold::eager {
namespace {

using internal::EagerBackend;
using internal::Fail;
using internal::TapeNode;
using internal::Values;

void CheckLike(const Array& array, std::string_view argument,
               const Array& model) {
  internal::CheckOnCpu(array, argument);
  if (array.shape() != model.shape() || array.dtype() != model.dtype()) {
    Fail(argument, " must be ", model.dtype().name(), " of shape ",
         internal::ShapeString(model.shape()), ", but is ",
         array.dtype().name(), " of shape ",
         internal::ShapeString(array.shape()));
  }
}

edgefold::Operand Plain(const Operand& operand) {
  return {operand.target, operand.data.value(), operand.map};
}

Variable Run(internal::Launch launch, const Context& context,
             const Values& inputs) {
  const auto function =
      std::make_shared<internal::ReduceFunction>(std::move(launch.formula));
  return std::any_cast<Variable>(
      EagerBackend(launch.graph, context).Apply(function, inputs));
}

Variable ZerosLike(const Array& array) {
  Array zeros = Array::Empty(array.shape(), array.dtype());
  std::memset(zeros.data(), 0, zeros.size() * zeros.dtype().size());
  return Variable::Constant(std::move(zeros));
}

}  // namespace

Variable Variable::Parameter(Array value) {
  internal::CheckFeatureType(value.dtype(), "a parameter");
  return EagerBackend::Leaf(std::move(value), true);
}

Variable Variable::Constant(Array value) {
  return EagerBackend::Leaf(std::move(value), false);
}

const Array& Variable::value() const { return node_->value; }

bool Variable::requires_grad() const { return node_->requires_grad; }

Variable Variable::WithTangent(const Variable& tangent) const {
  CheckLike(tangent.value(), "tangent", value());
  if (tangent_ || tangent.tangent_) {
    Fail("forward mode does not nest, but there is already a tangent");
  }
  Variable dual = *this;
  dual.tangent_ = std::make_shared<Variable>(tangent);
  return dual;
}

std::optional<Variable> Variable::tangent() const {
  return tangent_ ? std::optional(*tangent_) : std::nullopt;
}

Variable BinaryReduce(Reducer reducer, Op op, const Graph& graph,
                      const Operand& lhs, const Operand& rhs,
                      const OutputRows& rows, const Context& context) {
  return Run(internal::PlanBinaryReduce(reducer, op, graph, Plain(lhs),
                                        Plain(rhs), rows, context),
             context, {lhs.data, rhs.data});
}

Variable CopyReduce(Reducer reducer, const Graph& graph, const Operand& data,
                    const OutputRows& rows, const Context& context) {
  return Run(
      internal::PlanCopyReduce(reducer, graph, Plain(data), rows, context),
      context, {data.data});
}

std::vector<Variable> Grad(const Variable& output, const Variable& cotangent,
                           const std::vector<Variable>& inputs) {
  CheckLike(cotangent.value(), "cotangent", output.value());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].requires_grad()) {
      Fail("inputs[", i, "] must be a parameter or be computed from one, but ",
           "is a constant");
    }
  }
  const auto later = [](const TapeNode* a, const TapeNode* b) {
    return a->number > b->number;
  };
  // The latest node has received all of its cotangent.
  std::map<const TapeNode*, Variable, decltype(later)> pending;
  pending.emplace(EagerBackend::NodeOf(output).get(), cotangent);
  std::vector<std::optional<Variable>> found(inputs.size());
  while (!pending.empty() &&
         !std::ranges::all_of(found, &std::optional<Variable>::has_value)) {
    const auto [node, total] = *pending.begin();
    pending.erase(pending.begin());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (EagerBackend::NodeOf(inputs[i]).get() == node) found[i] = total;
    }
    if (!node->pullback) continue;
    const Values shares = node->pullback(total);
    for (size_t i = 0; i < node->parents.size(); ++i) {
      if (!node->parents[i]) continue;
      const auto& share = std::any_cast<const Variable&>(shares[i]);
      const auto [entry, is_new] =
          pending.emplace(node->parents[i].get(), share);
      if (!is_new) entry->second = EagerBackend::Sum(entry->second, share);
    }
  }
  std::vector<Variable> gradients;
  gradients.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Variable>& gradient = found[i];
    gradients.push_back(gradient ? *gradient : ZerosLike(inputs[i].value()));
  }
  return gradients;
}

}  // namespace edgefold::eager
