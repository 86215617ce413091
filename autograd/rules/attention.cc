// Backward and Pushforward take the attention's outputs, since the fused kernel
// reads them. Their expressions compute those again from the inputs, so a
// higher derivative flows through the inputs alone.

#include "autograd/rules/attention.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include "autograd/rules/differentiate.h"
#include "autograd/rules/fold.h"
#include "kernels/attention/attention_expression.h"
#include "kernels/errors.h"
#include "kernels/launch/device_kernels.h"

namespace edgefold::internal {
namespace {

std::string NameOf(const AttentionSpec& attention) {
  constexpr const char* kScores[] = {"dot", "gat", "gatv2"};
  return Concat(kScores[static_cast<size_t>(attention.score)], "_attention(",
                RealString(attention.constant), ", ",
                RealString(attention.dropout), ")");
}

std::string NameOf(InputSubset subset) {
  std::string text;
  for (size_t i = 0; i < subset.size(); ++i) {
    if (subset[i]) text += Concat(" %", i);
  }
  return text;
}

// The expression of a derivative, with the attention's residuals among its
// inputs.
Expression DerivativeOf(const AttentionSpec& attention, InputSubset subset,
                        bool is_jvp) {
  std::vector<bool> chosen(attention.inputs.size());
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = subset[i];
  const Expression forward = ExpressionOf(attention);
  Expression result =
      (is_jvp ? JvpOf(forward, 1, chosen) : VjpOf(forward, {true}, chosen))
          .expression;
  const int64_t after_out = std::ssize(chosen) + 1;
  result.inputs.insert(result.inputs.begin() + after_out,
                       attention.outputs.begin() + 1, attention.outputs.end());
  for (Node& node : result.nodes) {
    if (node.kind == Kind::kInput && node.axis >= after_out)
      node.axis += std::ssize(attention.outputs) - 1;
  }
  return result;
}

size_t NumPrimals(const AttentionSpec& attention) {
  return attention.inputs.size() + attention.outputs.size();
}

// Returns a Value for each of `count` inputs; it is empty outside `subset`.
Values ExpandSubset(std::span<const Value> members, InputSubset subset,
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
class Backward final : public FoldFunction {
 public:
  Backward(const AttentionSpec& attention, InputSubset wanted)
      : FoldFunction(DerivativeOf(attention, wanted, /*is_jvp=*/false)),
        attention_(attention),
        wanted_(wanted) {
    for (size_t i = 0; i < attention.roles.size(); ++i) {
      if (wanted[i]) roles_.push_back(attention.roles[i]);
    }
  }

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    const DeviceKernels& kernels =
        CheckedKernels(*this, graph, inputs, outputs);
    const AttentionOutputs saved = NameOutputs(
        inputs.subspan(attention_.inputs.size(), attention_.outputs.size()));
    kernels.attend_backward(
        context, graph.topology(), attention_,
        SortByRole(attention_.roles, inputs),
        {saved.precise_out(), *saved.maxima, *saved.sums, inputs.back()},
        SortByRole(roles_, outputs));
  }

  // The kernel has no axis for samples, and is faster than the expression even
  // so.
  FunctionPtr Batched(const std::vector<bool>& /*batched*/,
                      int64_t /*size*/) const override {
    return nullptr;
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
    return Concat(NameOf(attention_), " backward", NameOf(wanted_));
  }

  AttentionSpec attention_;
  InputSubset wanted_;
  std::vector<Role> roles_;
};

// The attention's jvp. JAX finds a gradient by transposing it, so its Vjp for
// the tangents is the backward kernel.
class Pushforward final : public FoldFunction {
 public:
  Pushforward(const AttentionSpec& attention, InputSubset active)
      : FoldFunction(DerivativeOf(attention, active, /*is_jvp=*/true)),
        attention_(attention),
        active_(active),
        transpose_(std::make_shared<Backward>(attention, active)) {}

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    size_t next = NumPrimals(attention_);
    if (std::ranges::find(wanted, true) - wanted.begin() <
        static_cast<int64_t>(next)) {
      return FoldFunction::Vjp(backend, primals, cotangents, wanted);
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
    return Concat(NameOf(attention_), " pushforward", NameOf(active_));
  }

  AttentionSpec attention_;
  InputSubset active_;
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
    CheckedKernels(*this, graph, inputs, outputs)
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
    InputSubset active;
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
    InputSubset subset;
    for (size_t i = 0; i < inputs().size(); ++i) {
      subset[i] = wanted.at(i) && inputs()[i].kind == ArrayKind::kFeatures;
    }
    if (subset.none()) return Values(inputs().size());
    return Derived(backwards_, subset)
        ->Gradients(backend, primals, cotangents.at(0));
  }

 private:
  template <class T>
  using BySubset = std::array<Lazy<std::shared_ptr<const T>>,
                              size_t{1} << InputSubset().size()>;

  template <class T>
  const std::shared_ptr<const T>& Derived(const BySubset<T>& known,
                                          InputSubset subset) const {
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

FunctionPtr MakeAttentionBackward(const AttentionSpec& attention,
                                  InputSubset wanted) {
  return std::make_shared<Backward>(attention, wanted);
}

FunctionPtr MakeAttentionPushforward(const AttentionSpec& attention,
                                     InputSubset active) {
  return std::make_shared<Pushforward>(attention, active);
}

}  // namespace edgefold::internal
