#ifndef EDGEFOLD_AUTOGRAD_RULES_OTHER_MESSAGES_H_
#define EDGEFOLD_AUTOGRAD_RULES_OTHER_MESSAGES_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "autograd/function.h"
#include "kernels/runtime/lazy.h"

namespace edgefold::internal {

// others(m, t1, ..., tk): for each edge, the product of the other messages at
// its destination, differentiated along k tangents. That is a derivative of
// prod, and so symmetric: each of its partials is its own transpose.
class OtherMessagesFunction final : public Function {
 public:
  OtherMessagesFunction(const ArraySpec& messages, size_t tangents)
      : specs_(tangents + 1, messages) {}

  std::span<const ArraySpec> inputs() const override { return specs_; }
  std::span<const ArraySpec> outputs() const override {
    return inputs().first(1);
  }

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override;
  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const override;
  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override;
  FunctionPtr Batched(const std::vector<bool>& batched,
                      int64_t size) const override;

 private:
  std::string Name() const override { return "other_messages"; }
  Value Partial(Backend& backend, size_t input, Values primals,
                const Value& direction) const;

  std::vector<ArraySpec> specs_;
  Lazy<FunctionPtr> next_order_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_RULES_OTHER_MESSAGES_H_
