#ifndef EDGEFOLD_AUTOGRAD_RULES_FOLD_H_
#define EDGEFOLD_AUTOGRAD_RULES_FOLD_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "autograd/function.h"
#include "kernels/message/expression.h"
#include "kernels/message/plan.h"
#include "kernels/message/rewrite.h"
#include "kernels/runtime/lazy.h"

namespace edgefold::internal {

// Evaluates an Expression. Its derivatives are FoldFunctions too, each made
// when it is first asked for. A fused kernel overrides ForwardInto, and gets
// its derivatives from the expression that it is equal to.
class FoldFunction : public Function {
 public:
  // Only what a user calls `saves_residuals`. A derivative is seldom itself
  // differentiated, and then computes again what it needs.
  // The expression's last `num_residuals` outputs are residuals already.
  explicit FoldFunction(Expression expression, bool saves_residuals = false,
                        size_t num_residuals = 0);

  const Expression& expression() const { return expression_; }
  const Plan& plan() const;

  std::span<const ArraySpec> inputs() const final { return expression_.inputs; }
  std::span<const ArraySpec> outputs() const final {
    return expression_.outputs;
  }
  size_t num_results() const final { return num_results_; }

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override;
  FunctionPtr WithResiduals() const final;
  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const final;
  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override;
  FunctionPtr Batched(const std::vector<bool>& batched,
                      int64_t size) const override;

 private:
  struct Rule {
    FunctionPtr function;        // Null if every derivative is zero.
    std::vector<int> arguments;  // Among the primals and then the directions.
    std::vector<size_t> owners;  // As in Derivative.
  };
  // Which inputs and, for a vjp, which results take part.
  using RuleKey = std::pair<std::vector<bool>, std::vector<bool>>;

  std::string Name() const override;
  Values ApplyRule(Backend& backend, const RuleKey& key, const Values& primals,
                   const Values& directions) const;
  FunctionPtr WithSameResults(Expression expression) const;

  Expression expression_;
  size_t num_results_;
  bool saves_residuals_;
  Lazy<Plan> plan_;
  Lazy<FunctionPtr> with_residuals_;  // Null if it has none to add.
  LazyMap<RuleKey, Rule> rules_;
  LazyMap<std::pair<std::vector<bool>, int64_t>, FunctionPtr> batched_;
};

// A Function, and the caller's input that each of its own is.
struct BoundFunction {
  FunctionPtr function;
  std::vector<int> arguments;
};

// The fastest Function for an expression as its user wrote it.
BoundFunction MakeFold(const Expression& expression,
                       const Rewrites& rewrites = {});

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_FOLD_H_
