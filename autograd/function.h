// The adapter between the kernels and every framework. A Function knows its
// kernel and its derivative rules, but no framework. A Backend knows its
// framework's arrays, but no op. If f triples its input, then
//
//   backend.Apply(f, {x})                 // x = {1, 2} gives y = {3, 6}.
//   f->Vjp(backend, {x, y}, {g}, {true})  // g = {1, 0} gives dx = {3, 0}.
//
// As in JAX, x and y are primals, a tangent is a derivative in forward mode,
// and a cotangent, such as g, is a gradient in reverse mode.

#ifndef EDGEFOLD_AUTOGRAD_FUNCTION_H_
#define EDGEFOLD_AUTOGRAD_FUNCTION_H_

#include <any>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/message/array_spec.h"
#include "kernels/runtime/lazy.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

class Function;
using FunctionPtr = std::shared_ptr<const Function>;

// An array of the backend's framework. An empty Value is a derivative that is
// zero or unwanted, or an array that was not saved.
using Value = std::any;
using Values = std::vector<Value>;

// Runs Functions on one graph, in one framework. Its results must themselves be
// differentiable, which is all that higher derivatives need.
class Backend {
 public:
  virtual ~Backend() = default;

  // Runs `function`, and returns its results without its residuals.
  virtual Values Apply(const FunctionPtr& function, const Values& inputs) = 0;
  // `a` and `b` must have the same shape and type.
  virtual Value Add(const Value& a, const Value& b) = 0;
};

// An immutable op, for given feature shapes and types but for any graph. Its
// first outputs are its results. Any others are residuals: arrays such as the
// winners of a max, which only its rules read and which have no derivative.
class Function : public std::enable_shared_from_this<Function> {
 public:
  virtual ~Function() = default;

  virtual std::span<const ArraySpec> inputs() const = 0;
  virtual std::span<const ArraySpec> outputs() const = 0;

  virtual size_t num_results() const { return 1; }

  // Whether it communicates with other ranks. If so, it must have one output,
  // and a compiler must run its calls in program order and drop none.
  virtual bool ordered() const { return false; }

  // Two Functions have equal signatures only if they compute the same thing.
  // Programs store it, and rules/parse_function.h builds the Function from it.
  const std::string& Signature() const;

  // Checks the arguments, and overwrites the outputs.
  virtual void ForwardInto(const Context& context, const Graph& graph,
                           std::span<const TensorView> inputs,
                           std::span<const TensorView> outputs) const = 0;
  std::vector<Array> Forward(const Context& context, const Graph& graph,
                             std::span<const TensorView> inputs) const;

  // Returns the variant that also outputs residuals. Jvp and Vjp need that one.
  virtual FunctionPtr WithResiduals() const { return shared_from_this(); }

  // The derivative rules. `primals` holds the inputs and then the outputs. Jvp
  // maps the inputs' tangents to the results', and Vjp maps the results'
  // cotangents to the inputs'. At least one (co)tangent must be non-empty.
  virtual Values Jvp(Backend& backend, const Values& primals,
                     const Values& tangents) const = 0;
  virtual Values Vjp(Backend& backend, const Values& primals,
                     const Values& cotangents,
                     const std::vector<bool>& wanted) const = 0;

  // The Function over `size` samples at once, or null if they must be run in
  // turn. Each `batched` input and each output gains a first feature axis of
  // that size, and perhaps axes of size 1 after it. Any other input whose spec
  // changes is to be broadcast.
  virtual FunctionPtr Batched(const std::vector<bool>& /*batched*/,
                              int64_t /*size*/) const {
    return nullptr;
  }

  // Returns which primals Vjp will read. It finds out by a dry run of Vjp, so
  // the two cannot disagree.
  const std::vector<bool>& PrimalsToSave(const std::vector<bool>& wanted) const;

 private:
  // Names the op, and every setting that the specs do not show.
  virtual std::string Name() const = 0;

  // Called if an ordered call cannot begin, so that the other ranks fail too.
  virtual void TellOtherRanks(const std::exception& /*error*/) const {}

  Lazy<std::string> signature_;
  LazyMap<std::vector<bool>, std::vector<bool>> primals_to_save_;
};

// A Function that stores the specs of its inputs and outputs.
class SpecifiedFunction : public Function {
 public:
  SpecifiedFunction(std::vector<ArraySpec> inputs,
                    std::vector<ArraySpec> outputs)
      : inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  std::span<const ArraySpec> inputs() const final { return inputs_; }
  std::span<const ArraySpec> outputs() const final { return outputs_; }

 private:
  std::vector<ArraySpec> inputs_;
  std::vector<ArraySpec> outputs_;
};

// `spec` with a first feature axis of `size` samples.
ArraySpec WithSamples(ArraySpec spec, int64_t size);

// a + b, where either may be empty.
Value Accumulate(Backend& backend, const Value& a, const Value& b);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_FUNCTION_H_
