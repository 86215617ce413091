// The one adapter between the kernels and every framework. A Function knows its
// kernel and its derivatives, a Backend knows its framework's arrays, and
// neither knows any of the other's kind.

#ifndef EDGEFOLD_AUTOGRAD_FUNCTION_H_
#define EDGEFOLD_AUTOGRAD_FUNCTION_H_

#include <any>
#include <exception>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/message/array_spec.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

class Function;
using FunctionPtr = std::shared_ptr<const Function>;

// An array of the backend's framework. An empty Value is a derivative that is
// zero or unwanted, or an array that was not saved.
using Value = std::any;
using Values = std::vector<Value>;

// A framework, and one graph. Its results must be differentiable in turn: that
// is all that higher derivatives need.
class Backend {
 public:
  virtual ~Backend() = default;

  // The function's results, without its residuals.
  virtual Values Apply(const FunctionPtr& function, const Values& inputs) = 0;
  // Of two arrays of one shape and type.
  virtual Value Add(const Value& a, const Value& b) = 0;
};

// An op, for given feature shapes and types and for any graph. It is immutable.
// Its first outputs are its results. Any others are residuals: they are kept
// for its rules, and have no derivative.
class Function : public std::enable_shared_from_this<Function> {
 public:
  virtual ~Function() = default;

  virtual std::span<const ArraySpec> inputs() const = 0;
  virtual std::span<const ArraySpec> outputs() const = 0;

  virtual size_t num_results() const { return 1; }

  // Whether it talks to other ranks. A compiler must then run its calls in
  // program order, and drop none. It has one output.
  virtual bool ordered() const { return false; }

  // Equal for two Functions only if they compute the same. Compilers name a
  // Function by it.
  std::string Signature() const;

  // Checks the arguments, and overwrites the outputs.
  virtual void ForwardInto(const Context& context, const Graph& graph,
                           std::span<const TensorView> inputs,
                           std::span<const TensorView> outputs) const = 0;
  std::vector<Array> Forward(const Context& context, const Graph& graph,
                             std::span<const TensorView> inputs) const;

  // The form to run when a derivative will follow. Only it has the rules.
  virtual FunctionPtr WithResiduals() const { return shared_from_this(); }

  // The rules. `primals` is the inputs and then the outputs. Jvp goes from a
  // tangent for each input to one for each result, and Vjp the other way.
  // Neither is called with nothing but empty Values.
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

  // Which primals Vjp will read. It is found by running Vjp, so it cannot
  // disagree with it.
  std::vector<bool> PrimalsToSave(const std::vector<bool>& wanted) const;

 private:
  // The op and its settings: whatever the specs leave unsaid.
  virtual std::string Name() const = 0;

  // Takes the place of an ordered call that could not begin.
  virtual void TellOtherRanks(const std::exception& /*error*/) const {}
};

// `spec` with a first feature axis of `size` samples.
ArraySpec WithSamples(ArraySpec spec, int64_t size);

// a + b, where either may be empty.
Value Accumulate(Backend& backend, const Value& a, const Value& b);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_FUNCTION_H_
