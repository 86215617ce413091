// The derivatives of binary-reduce and copy-reduce. The derivative of a Formula
// is again a Formula. For u_mul_e_sum, and the gradient g of its output:
//
//   out[dst] += x[src] * w[edge]
//   dx[src]  += g[dst] * w[edge]        dw[edge] = g[dst] * x[src]
//
// So an edge with x[src] = 2, w[edge] = 10 and g[dst] = 3 adds 30 to dx[src],
// and has dw[edge] = 6. Differentiate, in reduce.cc, builds these Formulas.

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

// Evaluates a Formula.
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
    // Only prod has these two: its derivative multiplies the other messages.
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
