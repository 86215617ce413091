#include "autograd/mpi/overlapped_function.h"

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "autograd/mpi/functions.h"
#include "autograd/mpi/name.h"
#include "autograd/rules/fold.h"
#include "kernels/errors.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/overlapped_sum.h"

namespace edgefold::internal {
namespace {

using SumPtr = std::shared_ptr<const OverlappedSum>;

// Returns whether the kernel sums source rows, perhaps times edge weights. Such
// a sum can be split by edges, and its transpose is itself on the reversed
// graph. Half types are excluded, as each partial sum would be rounded.
bool IsWeightedSum(const FunctionPtr& kernel) {
  const auto* fold = dynamic_cast<const FoldFunction*>(kernel.get());
  if (fold == nullptr || fold->plan().steps.size() != 1) return false;
  const auto* step = std::get_if<ChainStep>(&fold->plan().steps[0].work);
  if (step == nullptr || step->inputs.size() != fold->inputs().size() ||
      step->inputs[0] != 0)
    return false;
  const Chain& chain = step->chain;
  const ArraySpec& x = fold->inputs()[0];
  const ArraySpec& out = fold->outputs()[0];
  const bool is_weighted = chain.inputs.size() == 2 &&
                           chain.ops[1] == Op::kMul &&
                           fold->inputs()[1].axis == Axis::kEdge;
  // A user's fold may stop a gradient, which this Function's rules would not.
  return fold->expression().is_literal &&
         (chain.inputs.size() == 1 || is_weighted) &&
         chain.reducer == Reducer::kSum && !chain.average &&
         x.axis == Axis::kSrc && out.axis == Axis::kDst &&
         x.features == out.features && x.dtype == out.dtype &&
         x.dtype == Widen(x.dtype);
}

// An OverlappedSum as a Function, linear in x and in the weights. Both x and
// the result have a row for each destination of the local graph.
class OverlappedFunction final : public Function {
 public:
  OverlappedFunction(SumPtr sum, FunctionPtr kernel, bool reversed)
      : sum_(std::move(sum)),
        kernel_(std::move(kernel)),
        purpose_(kernel_->Signature()),
        reversed_(reversed),
        inputs_(kernel_->inputs().begin(), kernel_->inputs().end()) {
    inputs_[0].axis = Axis::kDst;
  }

  std::span<const ArraySpec> inputs() const override { return inputs_; }
  std::span<const ArraySpec> outputs() const override {
    return kernel_->outputs();
  }
  bool ordered() const override { return true; }

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    CheckBeforeCollective(sum_->halo()->communicator(), [&] {
      CheckArguments(graph, inputs_, inputs, kernel_->outputs(), outputs);
    });
    const auto run = [&](const Graph& part,
                         const std::vector<TensorView>& operands,
                         const TensorView& out) {
      kernel_->ForwardInto(context, part, operands, {&out, 1});
    };
    sum_->Run(purpose_, run, reversed_, {inputs.begin(), inputs.end()},
              outputs[0], context);
  }

  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const override {
    Value total;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!tangents.at(i).has_value()) continue;
      total = Accumulate(
          backend, total,
          backend.Apply(shared_from_this(), With(primals, i, tangents[i]))[0]);
    }
    return {total};
  }

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    Values gradients(inputs_.size());
    if (wanted.at(0)) {
      gradients[0] = backend.Apply(
          std::make_shared<OverlappedFunction>(sum_, kernel_, !reversed_),
          With(primals, 0, cotangents.at(0)))[0];
    }
    if (inputs_.size() == 2 && wanted.at(1)) {
      // The forward pass did not keep the halo, so it is exchanged again.
      const Value& at_sources = reversed_ ? cotangents.at(0) : primals.at(0);
      const Value& at_ends = reversed_ ? primals.at(0) : cotangents.at(0);
      const FunctionPtr exchange = MakeExchange(
          sum_->halo(), purpose_, inputs_[0].features, inputs_[0].dtype);
      const Value sources = backend.Apply(exchange, {at_sources})[0];
      gradients[1] = kernel_->Vjp(backend, {sources, primals.at(1), Value()},
                                  {at_ends}, {false, true})[1];
    }
    return gradients;
  }

  FunctionPtr Batched(const std::vector<bool>& batched,
                      int64_t size) const override {
    const FunctionPtr kernel = kernel_->Batched(batched, size);
    if (!IsWeightedSum(kernel)) return nullptr;
    return std::make_shared<OverlappedFunction>(sum_, kernel, reversed_);
  }

 private:
  std::string Name() const override {
    return NameInThisProcess(reversed_ ? "reverse_overlapped " : "overlapped ",
                             sum_->halo()->id(), " for ", purpose_);
  }

  void TellOtherRanks(const std::exception& error) const override {
    RefuseCollective(sum_->halo()->communicator(), error);
  }

  // Returns the inputs among `primals`, with number `input` replaced.
  Values With(Values primals, size_t input, const Value& value) const {
    primals.resize(inputs_.size());
    primals[input] = value;
    return primals;
  }

  SumPtr sum_;
  FunctionPtr kernel_;
  std::string purpose_;
  bool reversed_;
  std::vector<ArraySpec> inputs_;
};

}  // namespace

FunctionPtr MakeOverlapped(const mpi::Partition& partition,
                           const FunctionPtr& kernel) {
  if (!partition.overlapped_sum() || !IsWeightedSum(kernel)) return nullptr;
  return std::make_shared<OverlappedFunction>(partition.overlapped_sum(),
                                              kernel, false);
}

}  // namespace edgefold::internal
