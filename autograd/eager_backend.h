#ifndef EDGEFOLD_AUTOGRAD_EAGER_BACKEND_H_
#define EDGEFOLD_AUTOGRAD_EAGER_BACKEND_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "autograd/eager.h"
#include "autograd/function.h"

namespace edgefold::internal {

struct TapeNode {
  Array value;
  bool requires_grad;
  // Rises with time, so a node comes after all that it was computed from.
  uint64_t number;
  // The operands that require a gradient, and null for the others.
  std::vector<std::shared_ptr<const TapeNode>> parents;
  // From this node's cotangent to one for each parent.
  std::function<Values(const eager::Variable&)> pullback;
};

// The Backend whose Values are Variables.
class EagerBackend final : public Backend {
 public:
  EagerBackend(Graph graph, Context context)
      : graph_(std::move(graph)), context_(std::move(context)) {}

  Value Apply(const FunctionPtr& function, const Values& inputs) override;
  Value Add(const Value& a, const Value& b) override;

  static eager::Variable Sum(const eager::Variable& a,
                             const eager::Variable& b);
  static eager::Variable Leaf(Array value, bool requires_grad);
  static const std::shared_ptr<const TapeNode>& NodeOf(
      const eager::Variable& variable) {
    return variable.node_;
  }

 private:
  // Keeps `pullback` only if an operand requires a gradient.
  static eager::Variable Record(
      Array value, const Values& operands,
      std::function<Values(const eager::Variable&)> pullback);
  static eager::Variable WithoutTangent(eager::Variable variable);

  Graph graph_;
  Context context_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_EAGER_BACKEND_H_
