#include "autograd/rules/other_messages.h"

#include <memory>

#include "kernels/launch/reduce.h"

namespace edgefold::internal {

void OtherMessagesFunction::ForwardInto(
    const Context& context, const Graph& graph,
    std::span<const TensorView> inputs,
    std::span<const TensorView> outputs) const {
  MultiplyOtherMessages(context, graph, specs_, inputs, outputs);
}

Value OtherMessagesFunction::Partial(Backend& backend, size_t input,
                                     Values primals,
                                     const Value& direction) const {
  primals.resize(specs_.size());
  if (input > 0) {  // It is linear in each tangent.
    primals.at(input) = direction;
    return backend.Apply(shared_from_this(), primals)[0];
  }
  const FunctionPtr& next_order = next_order_.Get([&] {
    return std::make_shared<OtherMessagesFunction>(specs_[0], specs_.size());
  });
  primals.push_back(direction);
  return backend.Apply(next_order, primals)[0];
}

Values OtherMessagesFunction::Jvp(Backend& backend, const Values& primals,
                                  const Values& tangents) const {
  Value sum;
  for (size_t i = 0; i < specs_.size(); ++i) {
    if (!tangents.at(i).has_value()) continue;
    sum = Accumulate(backend, sum, Partial(backend, i, primals, tangents[i]));
  }
  return {sum};
}

Values OtherMessagesFunction::Vjp(Backend& backend, const Values& primals,
                                  const Values& cotangents,
                                  const std::vector<bool>& wanted) const {
  Values shares(specs_.size());
  for (size_t i = 0; i < specs_.size(); ++i) {
    if (wanted.at(i))
      shares[i] = Partial(backend, i, primals, cotangents.at(0));
  }
  return shares;
}

FunctionPtr OtherMessagesFunction::Batched(const std::vector<bool>& /*batched*/,
                                           int64_t size) const {
  return std::make_shared<OtherMessagesFunction>(WithSamples(specs_[0], size),
                                                 specs_.size() - 1);
}

}  // namespace edgefold::internal
