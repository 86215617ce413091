// Backward and Pushforward take the attention's outputs, since the fused kernel
// reads them. Their unfused forms recompute those outputs from the inputs, so a
// higher derivative flows through the inputs alone.

#include "autograd/rules/attention.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <memory>
#include <string>
#include <utility>

#include "autograd/compose/composed_function.h"
#include "kernels/errors.h"
#include "kernels/launch/device_kernels.h"

namespace edgefold::internal {
namespace {

// Bit i says whether the attention's input i is in the subset.
using Subset = std::bitset<6>;

std::string NameOf(const AttentionSpec& attention) {
  constexpr const char* kScores[] = {"dot", "gat", "gatv2"};
  return Concat(kScores[static_cast<size_t>(attention.score)], "_attention(",
                RealString(attention.constant), ", ",
                RealString(attention.dropout), ")");
}

std::vector<ArraySpec> Derivatives(const AttentionSpec& attention,
                                   Subset subset, const char* prefix) {
  std::vector<ArraySpec> specs;
  for (size_t i = 0; i < attention.inputs.size(); ++i) {
    if (!subset[i]) continue;
    specs.push_back(attention.inputs[i]);
    specs.back().name.insert(0, prefix);
  }
  return specs;
}

// Returns the specs of the attention's inputs and outputs, and then `rest`.
std::vector<ArraySpec> AfterPrimals(const AttentionSpec& attention,
                                    const std::vector<ArraySpec>& rest) {
  std::vector<ArraySpec> specs = attention.inputs;
  specs.insert(specs.end(), attention.outputs.begin(), attention.outputs.end());
  specs.insert(specs.end(), rest.begin(), rest.end());
  return specs;
}

size_t NumPrimals(const AttentionSpec& attention) {
  return attention.inputs.size() + attention.outputs.size();
}

// Returns a Value for each of `count` inputs; it is empty outside `subset`.
Values ExpandSubset(std::span<const Value> members, Subset subset,
                    size_t count) {
  Values values(count);
  size_t next = 0;
  for (size_t i = 0; i < count; ++i) {
    if (subset[i]) values[i] = members[next++];
  }
  return values;
}

ByRole<const TensorView*> SortByRole(std::span<const Role> roles,
                                     std::span<const TensorView> arrays) {
  ByRole<const TensorView*> sorted;
  for (size_t i = 0; i < roles.size(); ++i) sorted[roles[i]] = &arrays[i];
  return sorted;
}

AttentionOutputs NameOutputs(std::span<const TensorView> arrays) {
  const auto at = [&](size_t i) {
    return i < arrays.size() ? &arrays[i] : nullptr;
  };
  return {.out = at(0), .maxima = at(1), .sums = at(2), .unrounded = at(3)};
}

// Its inputs are the attention's inputs, its outputs, and its result's
// gradient.
class Backward final : public ComposedFunction {
 public:
  Backward(const AttentionSpec& attention, Subset wanted)
      : ComposedFunction(
            AfterPrimals(attention,
                         {{"the gradient of out", Axis::kDst,
                           attention.out().features, attention.out().dtype}}),
            Derivatives(attention, wanted, "the gradient of ")),
        attention_(attention),
        wanted_(wanted) {
    for (size_t i = 0; i < attention.roles.size(); ++i) {
      if (wanted[i]) roles_.push_back(attention.roles[i]);
    }
  }

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    const DeviceKernels& kernels = CheckedKernels(graph, inputs, outputs);
    const AttentionOutputs saved = NameOutputs(
        inputs.subspan(attention_.inputs.size(), attention_.outputs.size()));
    kernels.attend_backward(
        context, graph.topology(), attention_,
        SortByRole(attention_.roles, inputs),
        {saved.precise_out(), *saved.maxima, *saved.sums, inputs.back()},
        SortByRole(roles_, outputs));
  }

  // A gradient for each of the attention's inputs.
  Values Gradients(Backend& backend, Values primals,
                   const Value& cotangent) const {
    primals.resize(NumPrimals(attention_));
    primals.push_back(cotangent);
    return ExpandSubset(backend.Apply(shared_from_this(), primals), wanted_,
                        attention_.inputs.size());
  }

 private:
  std::string Name() const override {
    return Concat(NameOf(attention_), "_backward_", wanted_.to_string());
  }

  Values Compose(Backend& backend, const Values& values) const override {
    std::vector<bool> wanted(attention_.inputs.size());
    for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = wanted_[i];
    Values gradients = UnfusedAttention(attention_)
                           .Vjp(backend, values, {values.back()}, wanted);
    std::erase_if(gradients,
                  [](const Value& value) { return !value.has_value(); });
    return gradients;
  }

  AttentionSpec attention_;
  Subset wanted_;
  std::vector<Role> roles_;
};

// The attention's jvp. JAX finds a gradient by transposing it, so its Vjp for
// the tangents is the fused backward pass. Only its other uses are unfused.
class Pushforward final : public ComposedFunction {
 public:
  Pushforward(const AttentionSpec& attention, Subset active)
      : ComposedFunction(
            AfterPrimals(attention,
                         Derivatives(attention, active, "the tangent of ")),
            {attention.out()}),
        attention_(attention),
        active_(active),
        transpose_(std::make_shared<Backward>(attention, active)) {}

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    size_t next = NumPrimals(attention_);
    if (std::ranges::find(wanted, true) - wanted.begin() <
        static_cast<int64_t>(next)) {
      return ComposedFunction::Vjp(backend, primals, cotangents, wanted);
    }
    Values gradients(wanted.size());
    for (const Value& gradient :
         transpose_->Gradients(backend, primals, cotangents.at(0))) {
      if (!gradient.has_value()) continue;
      if (wanted.at(next)) gradients[next] = gradient;
      ++next;
    }
    return gradients;
  }

 private:
  std::string Name() const override {
    return Concat(NameOf(attention_), "_pushforward_", active_.to_string());
  }

  Values Compose(Backend& backend, const Values& values) const override {
    const auto tangents = std::span(values).subspan(NumPrimals(attention_));
    return UnfusedAttention(attention_)
        .Jvp(backend, values,
             ExpandSubset(tangents, active_, attention_.inputs.size()));
  }

  AttentionSpec attention_;
  Subset active_;
  std::shared_ptr<const Backward> transpose_;
};

class AttentionFunction final : public SpecifiedFunction {
 public:
  AttentionFunction(const AttentionSpec& attention, bool has_statistics)
      : SpecifiedFunction(attention.inputs, has_statistics
                                                ? attention.outputs
                                                : std::vector{attention.out()}),
        attention_(attention) {}

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    CheckedKernels(graph, inputs, outputs)
        .attend(context, graph.topology(), attention_,
                SortByRole(attention_.roles, inputs), NameOutputs(outputs));
  }

  FunctionPtr WithResiduals() const override {
    if (outputs().size() > 1) return shared_from_this();
    return with_statistics_.Get(
        [&] { return std::make_shared<AttentionFunction>(attention_, true); });
  }

  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const override {
    Subset active;
    Values arguments = primals;
    for (size_t i = 0; i < inputs().size(); ++i) {
      active[i] = tangents.at(i).has_value() &&
                  inputs()[i].kind == ArrayKind::kFeatures;
      if (active[i]) arguments.push_back(tangents[i]);
    }
    if (active.none()) return Values(1);
    return backend.Apply(Derived(pushforwards_, active), arguments);
  }

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    Subset subset;
    for (size_t i = 0; i < inputs().size(); ++i) {
      subset[i] = wanted.at(i) && inputs()[i].kind == ArrayKind::kFeatures;
    }
    if (subset.none()) return Values(inputs().size());
    return Derived(backwards_, subset)
        ->Gradients(backend, primals, cotangents.at(0));
  }

 private:
  template <class T>
  using BySubset =
      std::array<Lazy<std::shared_ptr<const T>>, size_t{1} << Subset().size()>;

  template <class T>
  const std::shared_ptr<const T>& Derived(const BySubset<T>& known,
                                          Subset subset) const {
    return known[subset.to_ulong()].Get(
        [&] { return std::make_shared<T>(attention_, subset); });
  }

  std::string Name() const override { return NameOf(attention_); }

  AttentionSpec attention_;
  Lazy<FunctionPtr> with_statistics_;
  BySubset<Backward> backwards_;
  BySubset<Pushforward> pushforwards_;
};

}  // namespace

FunctionPtr MakeAttention(const AttentionSpec& attention) {
  return std::make_shared<AttentionFunction>(attention, false);
}

}  // namespace edgefold::internal
