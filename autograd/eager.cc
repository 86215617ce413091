#include "autograd/eager.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <string_view>
#include <utility>

#include "autograd/eager_backend.h"
#include "autograd/rules/reduce.h"
#include "kernels/errors.h"
#include "kernels/launch/recent.h"
#include "kernels/launch/reduce.h"

namespace edgefold::eager {
namespace {

using internal::EagerBackend;
using internal::Fail;
using internal::TapeNode;
using internal::Value;
using internal::Values;

void CheckLike(const Array& array, std::string_view argument,
               const Array& model) {
  internal::CheckDevice(array, internal::DeviceOf(model), argument);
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

Variable Run(const internal::ReduceOnGraph& call, const Context& context,
             const Values& inputs) {
  const auto function = internal::Recent<internal::FunctionPtr>(
      KeyOf(call.reduce),
      [&] { return std::make_shared<internal::ReduceFunction>(call.reduce); });
  return std::any_cast<Variable>(
      EagerBackend(call.graph, context).Apply(*function, inputs)[0]);
}

Variable ZerosLike(const Context& context, const Array& array) {
  Array zeros = Array::Empty(array.shape(), array.dtype());
  std::memset(zeros.data(), 0, zeros.size() * zeros.dtype().size());
  const Device device = internal::DeviceOf(array);
  return Variable::Constant(device.is_cpu() ? zeros
                                            : CopyTo(zeros, device, context));
}

}  // namespace

Variable Variable::Parameter(Array value) {
  internal::CheckFeatureType(value.dtype(), "a parameter");
  return EagerBackend::MakeVariable(
      std::move(value), {EagerBackend::Record({}, 1, {}, nullptr), 0});
}

Variable Variable::Constant(Array value) { return Variable(std::move(value)); }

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
  return Run(internal::PrepareBinaryReduce(reducer, op, graph, Plain(lhs),
                                           Plain(rhs), rows, context),
             context, {lhs.data, rhs.data});
}

Variable CopyReduce(Reducer reducer, const Graph& graph, const Operand& data,
                    const OutputRows& rows, const Context& context) {
  return Run(
      internal::PrepareCopyReduce(reducer, graph, Plain(data), rows, context),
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
  // Nodes are visited newest first, so each has all its cotangents by then.
  std::map<uint64_t, std::pair<TapeNode::Ptr, Values>, std::greater<>> pending;
  const TapeNode::Ptr last = EagerBackend::OriginOf(output).node;
  const Context context = last ? last->context : Context();
  const auto send = [&](const TapeNode::Result& to, const Value& gradient) {
    if (!to.node || !gradient.has_value()) return;
    Value& total =
        pending
            .try_emplace(to.node->number, to.node, Values(to.node->num_results))
            .first->second.second[to.index];
    total = total.has_value()
                ? EagerBackend::Sum(context, std::any_cast<Variable>(total),
                                    std::any_cast<Variable>(gradient))
                : gradient;
  };
  uint64_t earliest = std::numeric_limits<uint64_t>::max();
  for (const Variable& input : inputs) {
    earliest = std::min(earliest, EagerBackend::OriginOf(input).node->number);
  }
  Values found(inputs.size());
  send(EagerBackend::OriginOf(output), cotangent);
  while (!pending.empty() && pending.begin()->first >= earliest) {
    const auto [node, totals] = std::move(pending.begin()->second);
    pending.erase(pending.begin());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TapeNode::Result origin = EagerBackend::OriginOf(inputs[i]);
      if (origin.node == node) found[i] = totals[origin.index];
    }
    if (!node->pullback || node->number == earliest) continue;
    const Values gradients = node->pullback(node, totals);
    for (size_t i = 0; i < gradients.size(); ++i)
      send(node->operands[i], gradients[i]);
  }
  std::vector<Variable> gradients;
  gradients.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    gradients.push_back(found[i].has_value()
                            ? std::any_cast<Variable>(found[i])
                            : ZerosLike(context, inputs[i].value()));
  }
  return gradients;
}

}  // namespace edgefold::eager
