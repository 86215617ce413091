#ifndef EDGEFOLD_AUTOGRAD_RULES_REDUCE_H_
#define EDGEFOLD_AUTOGRAD_RULES_REDUCE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "autograd/function.h"
#include "kernels/message/formula.h"
#include "kernels/runtime/lazy.h"

namespace edgefold::internal {

// Binary-reduce and copy-reduce, and every derivative of them: the derivative
// of a Formula is a Formula.
class ReduceFunction final : public Function {
 public:
  explicit ReduceFunction(Formula formula);

  const Formula& formula() const { return formula_; }
  std::span<const ArraySpec> inputs() const override { return formula_.inputs; }
  std::span<const ArraySpec> outputs() const override {
    return formula_.outputs;
  }

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override;
  FunctionPtr WithResiduals() const override;
  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const override;
  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override;
  FunctionPtr Batched(const std::vector<bool>& batched,
                      int64_t size) const override;

 private:
  // The derivative with respect to one term. Both Functions take a tangent or
  // cotangent, and then the `operands`, which index what Operands returns.
  struct Partial {
    std::vector<size_t> operands;
    FunctionPtr jvp;
    FunctionPtr vjp;
  };
  struct Rules {
    std::vector<Partial> partials;
    // For prod alone.
    FunctionPtr messages;
    FunctionPtr other_messages;
  };

  std::string Name() const override;
  const Rules& rules() const;
  Partial Differentiate(size_t term, const ArraySpec* extra) const;
  // The inputs, and then the reducer's extra operand if it has one.
  Values Operands(Backend& backend, const Values& primals) const;

  Formula formula_;
  Lazy<FunctionPtr> with_winners_;
  Lazy<Rules> rules_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_REDUCE_H_
