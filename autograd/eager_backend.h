#ifndef EDGEFOLD_AUTOGRAD_EAGER_BACKEND_H_
#define EDGEFOLD_AUTOGRAD_EAGER_BACKEND_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "autograd/eager.h"
#include "autograd/function.h"

namespace edgefold::internal {

// An entry of the autograd tape: a parameter, or a call that depends on one.
struct TapeNode {
  using Ptr = std::shared_ptr<const TapeNode>;
  struct Result {
    Ptr node;  // Null for a constant.
    size_t index;
  };
  // Maps the results' cotangents to the operands'. It gets its own node as an
  // argument, since capturing the node would make a reference cycle.
  using Pullback = std::function<Values(const Ptr& self, const Values&)>;

  // Nodes are numbered as they are made, so operands have smaller numbers.
  uint64_t number;
  size_t num_results;
  std::vector<Result> operands;
  Pullback pullback;
  Context context;  // The call ran on this, and so do sums of its cotangents.
  TapeNode* next_to_free = nullptr;
};

// The Backend whose Values are Variables.
class EagerBackend final : public Backend {
 public:
  EagerBackend(Graph graph, Context context)
      : graph_(std::move(graph)), context_(std::move(context)) {}

  Values Apply(const FunctionPtr& function, const Values& inputs) override;
  Value Add(const Value& a, const Value& b) override;

  static eager::Variable Sum(const Context& context, const eager::Variable& a,
                             const eager::Variable& b);
  static TapeNode::Ptr Record(const Context& context, size_t num_results,
                              const Values& operands,
                              TapeNode::Pullback pullback);
  static eager::Variable MakeVariable(Array value, TapeNode::Result origin);
  static TapeNode::Result OriginOf(const eager::Variable& variable) {
    return {variable.node_, variable.result_};
  }

 private:
  TapeNode::Ptr RecordCall(const FunctionPtr& function, const Values& inputs,
                           const std::vector<Array>& outputs,
                           const std::vector<bool>& wanted) const;

  Graph graph_;
  Context context_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_EAGER_BACKEND_H_
