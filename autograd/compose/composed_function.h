#ifndef EDGEFOLD_AUTOGRAD_COMPOSE_COMPOSED_FUNCTION_H_
#define EDGEFOLD_AUTOGRAD_COMPOSE_COMPOSED_FUNCTION_H_

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "autograd/compose/program.h"
#include "autograd/function.h"
#include "kernels/launch/device_kernels.h"
#include "kernels/runtime/lazy.h"

namespace edgefold::internal {

// A Function that stores the specs of its inputs and outputs.
class SpecifiedFunction : public Function {
 public:
  SpecifiedFunction(std::vector<ArraySpec> inputs,
                    std::vector<ArraySpec> outputs)
      : inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  std::span<const ArraySpec> inputs() const final { return inputs_; }
  std::span<const ArraySpec> outputs() const final { return outputs_; }

 protected:
  // Checks a call's arguments, and returns the kernels that can run it.
  const DeviceKernels& CheckedKernels(
      const Graph& graph, std::span<const TensorView> inputs,
      std::span<const TensorView> outputs) const {
    CheckArguments(graph, inputs_, inputs, outputs_, outputs);
    return KernelsOn(graph);
  }

 private:
  std::vector<ArraySpec> inputs_;
  std::vector<ArraySpec> outputs_;
};

// A Function that Compose defines in terms of other Functions, from which its
// derivatives follow. A fused kernel overrides ForwardInto, and still gets its
// rarer derivatives from Compose.
class ComposedFunction : public SpecifiedFunction {
 public:
  using SpecifiedFunction::SpecifiedFunction;

  size_t num_results() const final { return outputs().size(); }
  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override;
  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const override {
    return program().Jvp(backend, primals, tangents);
  }
  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    return program().Vjp(backend, primals, cotangents, wanted);
  }

 private:
  virtual Values Compose(Backend& backend, const Values& inputs) const = 0;
  const Program& program() const;

  Lazy<Program> program_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_COMPOSE_COMPOSED_FUNCTION_H_
