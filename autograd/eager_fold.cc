#include "autograd/eager_fold.h"

#include <any>

#include "autograd/eager_backend.h"
#include "autograd/rules/fold.h"
#include "kernels/launch/message_node.h"
#include "kernels/launch/recent.h"

namespace edgefold::eager {
namespace {

using internal::EagerBackend;
using internal::Value;
using internal::Values;

Message Read(const char* op, const Variable& x,
             const std::optional<TensorView>& map) {
  return internal::ReadMessage(op, {x.value(), x}, map);
}

}  // namespace

Message Src(const Variable& x, const std::optional<TensorView>& map) {
  return Read("src", x, map);
}
Message Dst(const Variable& x, const std::optional<TensorView>& map) {
  return Read("dst", x, map);
}
Message Edge(const Variable& x, const std::optional<TensorView>& map) {
  return Read("edge", x, map);
}
Message Shared(const Variable& x) { return Read("shared", x, std::nullopt); }

std::vector<Variable> Fold(const Graph& graph,
                           const std::vector<Reduction>& reductions,
                           const Context& context) {
  const internal::BoundScript bound = internal::ScriptOf(reductions);
  const auto fold = internal::Recent<internal::BoundFunction>(
      bound.key, [&] { return MakeFold(Lower(bound.script)); });
  Values inputs;
  for (const int argument : fold->arguments) {
    const auto& [array, variable] = *bound.inputs[argument];
    // A derivative may read it after the caller's view has gone.
    inputs.push_back(variable.has_value()
                         ? variable
                         : Variable::Constant(CopyTo(
                               array, internal::DeviceOf(array), context)));
  }
  std::vector<Variable> results;
  for (const Value& result :
       EagerBackend(graph, context).Apply(fold->function, inputs))
    results.push_back(std::any_cast<Variable>(result));
  return results;
}

Variable Fold(FoldReducer reducer, const Graph& graph, const Message& message,
              const Context& context) {
  return eager::Fold(graph, {{reducer, message}}, context)[0];
}

}  // namespace edgefold::eager
