// The kernels, differentiable to any order with no framework. On the edges
// 1 -> 2, 0 -> 2 and 2 -> 0, with an Array `ones` that holds {1, 1, 1}:
//
//   Variable x = Variable::Parameter(ones);
//   Variable y = CopyReduce(Reducer::kMean, graph, {Target::kSrc, x});
//   Grad(y, Variable::Constant(ones), {x});  // One gradient: {0.5, 0.5, 1}.

#ifndef EDGEFOLD_AUTOGRAD_EAGER_H_
#define EDGEFOLD_AUTOGRAD_EAGER_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/ops.h"
#include "kernels/reduce.h"

namespace edgefold {

namespace internal {
class EagerBackend;
struct TapeNode;
}  // namespace internal

namespace eager {

// An array and how it was computed. Copies share both. The array is not copied,
// and must not change while a derivative may still read it.
class Variable {
 public:
  // Grad can differentiate with respect to a parameter, but not a constant.
  static Variable Parameter(Array value);
  static Variable Constant(Array value);

  const Array& value() const { return value_; }
  // Returns whether this is a parameter, or was computed from one.
  bool requires_grad() const { return node_ != nullptr; }

  // Starts forward mode: whatever is computed from the result has a tangent.
  Variable WithTangent(const Variable& tangent) const;
  std::optional<Variable> tangent() const;

 private:
  friend class internal::EagerBackend;

  explicit Variable(Array value) : value_(std::move(value)) {}

  Array value_;
  std::shared_ptr<const internal::TapeNode> node_;
  size_t result_ = 0;  // Which of the node's results it is.
  std::shared_ptr<const Variable> tangent_;
};

using Operand = BasicOperand<Variable>;

// As in kernels/reduce.h. Derivatives run on a copy of `context`.
Variable BinaryReduce(Reducer reducer, Op op, const Graph& graph,
                      const Operand& lhs, const Operand& rhs,
                      const OutputRows& rows = {}, const Context& context = {});
Variable CopyReduce(Reducer reducer, const Graph& graph, const Operand& data,
                    const OutputRows& rows = {}, const Context& context = {});

// The gradient of sum(output * cotangent) with respect to each of `inputs`,
// with the cotangent held fixed. The results can be differentiated in turn.
std::vector<Variable> Grad(const Variable& output, const Variable& cotangent,
                           const std::vector<Variable>& inputs);

}  // namespace eager
}  // namespace edgefold

#endif  // EDGEFOLD_AUTOGRAD_EAGER_H_
