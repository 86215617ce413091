#include "autograd/rules/reduce.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

#include "autograd/compose/composed_function.h"
#include "kernels/errors.h"
#include "kernels/launch/reduce.h"

namespace edgefold::internal {
namespace {

bool Selects(const Formula& formula) {
  return formula.reducer == Reducer::kMax || formula.reducer == Reducer::kMin;
}

FunctionPtr Make(Formula formula) {
  return std::make_shared<ReduceFunction>(std::move(formula));
}

ArraySpec Renamed(std::string_view prefix, ArraySpec spec) {
  spec.name.insert(0, prefix);
  return spec;
}

// Returns a formula for each edge's message, unreduced and in the wide type.
Formula MessagesOf(Formula formula) {
  const ArraySpec& out = formula.out();
  formula.outputs = {{"messages", Axis::kEdge, out.features, Widen(out.dtype)}};
  formula.reducer = Reducer::kSum;
  formula.zero_absorbs = true;
  return formula;
}

Values Select(const Value& direction, const Values& operands,
              const std::vector<size_t>& indices) {
  Values selected;
  selected.reserve(indices.size() + 1);
  selected.push_back(direction);
  for (const size_t index : indices) selected.push_back(operands.at(index));
  return selected;
}

// others(m, t1, ..., tk) gives each edge the product of the other messages m at
// its destination, differentiated along k tangents. As a derivative of prod it
// is symmetric, so each of its partial derivatives is its own transpose.
class OtherMessagesFunction final : public SpecifiedFunction {
 public:
  OtherMessagesFunction(const ArraySpec& messages, size_t tangents)
      : SpecifiedFunction(std::vector(tangents + 1, messages), {messages}) {}

  void ForwardInto(const Context& context, const Graph& graph,
                   std::span<const TensorView> inputs,
                   std::span<const TensorView> outputs) const override {
    MultiplyOtherMessages(context, graph, this->inputs(), inputs, outputs);
  }

  Values Jvp(Backend& backend, const Values& primals,
             const Values& tangents) const override {
    Value sum;
    for (size_t i = 0; i < inputs().size(); ++i) {
      if (!tangents.at(i).has_value()) continue;
      sum = Accumulate(backend, sum, Partial(backend, i, primals, tangents[i]));
    }
    return {sum};
  }

  Values Vjp(Backend& backend, const Values& primals, const Values& cotangents,
             const std::vector<bool>& wanted) const override {
    Values gradients(inputs().size());
    for (size_t i = 0; i < inputs().size(); ++i) {
      if (wanted.at(i))
        gradients[i] = Partial(backend, i, primals, cotangents.at(0));
    }
    return gradients;
  }

  FunctionPtr Batched(const std::vector<bool>& /*batched*/,
                      int64_t size) const override {
    return std::make_shared<OtherMessagesFunction>(
        WithSamples(inputs()[0], size), inputs().size() - 1);
  }

 private:
  std::string Name() const override { return "other_messages"; }

  Value Partial(Backend& backend, size_t input, Values primals,
                const Value& direction) const {
    primals.resize(inputs().size());
    if (input > 0) {  // It is linear in each tangent.
      primals.at(input) = direction;
      return backend.Apply(shared_from_this(), primals)[0];
    }
    const FunctionPtr& next_order = next_order_.Get([&] {
      return std::make_shared<OtherMessagesFunction>(inputs()[0],
                                                     inputs().size());
    });
    primals.push_back(direction);
    return backend.Apply(next_order, primals)[0];
  }

  Lazy<FunctionPtr> next_order_;
};

}  // namespace

ReduceFunction::ReduceFunction(Formula formula)
    : formula_(std::move(formula)) {}

void ReduceFunction::ForwardInto(const Context& context, const Graph& graph,
                                 std::span<const TensorView> inputs,
                                 std::span<const TensorView> outputs) const {
  Evaluate(context, graph, formula_, inputs, outputs);
}

FunctionPtr ReduceFunction::WithResiduals() const {
  if (!Selects(formula_) || formula_.winners == Winners::kRecord) {
    return shared_from_this();
  }
  return with_winners_.Get([&] {
    Formula formula = formula_;
    formula.winners = Winners::kRecord;
    formula.outputs.push_back({"winners", Axis::kDst, formula_.out().features,
                               kInt32, ArrayKind::kWinners});
    return Make(std::move(formula));
  });
}

// The derivative of a message for its term x, in a direction d, is:
//
//   x + y, x - y, y + x   ->   d             y - x   ->   -d
//   x * rest              ->   d * rest      rest / x  ->  -d * rest / x / x
//
// Summing that into the output's rows is the jvp. Reading d from the output's
// rows and summing into x's is its transpose, the vjp. The reducer adds an
// `extra` operand: winners for max and min, and one more factor for prod.
ReduceFunction::Partial ReduceFunction::Differentiate(
    size_t term, const ArraySpec* extra) const {
  const std::vector<Op>& ops = formula_.ops;
  Partial partial;
  Formula linear{.inputs = {Renamed("the tangent of ", inputs()[term])},
                 .outputs = {formula_.out()},
                 .ops = {Op::kMul},
                 .factor = formula_.factor,
                 .average = formula_.average,
                 .zero_absorbs = formula_.zero_absorbs ||
                                 formula_.reducer == Reducer::kProd};
  const auto read = [&](size_t operand, const ArraySpec& spec) {
    partial.operands.push_back(operand);
    linear.inputs.push_back(spec);
  };
  const auto keep = [&](size_t other) {
    read(other, inputs()[other]);
    linear.ops.push_back(ops[other]);
  };

  if (ops.back() == Op::kMul || ops.back() == Op::kDiv) {
    for (size_t other = 0; other < ops.size(); ++other) {
      if (other != term || ops[term] == Op::kDiv) keep(other);
    }
    if (ops[term] == Op::kDiv) keep(term);
  }
  if (ops[term] == Op::kSub || ops[term] == Op::kDiv) {
    linear.factor = -linear.factor;
  }
  if (extra != nullptr) {
    read(ops.size(), *extra);
    if (formula_.winners == Winners::kNone) {
      linear.ops.push_back(Op::kMul);
    } else {
      linear.winners = Winners::kFollow;
    }
  }

  partial.jvp = Make(linear);
  linear.inputs[0] = Renamed("the gradient of ", formula_.out());
  linear.outputs[0] = Renamed("the gradient of ", inputs()[term]);
  partial.vjp = Make(std::move(linear));
  return partial;
}

const ReduceFunction::Rules& ReduceFunction::rules() const {
  return rules_.Get([&] {
    Rules rules;
    const ArraySpec* extra = nullptr;
    if (formula_.winners == Winners::kRecord) {
      extra = &outputs().back();
    } else if (formula_.winners == Winners::kFollow) {
      extra = &inputs().back();
    } else if (formula_.reducer == Reducer::kProd) {
      rules.messages = Make(MessagesOf(formula_));
      extra = &rules.messages->outputs().front();
      rules.other_messages = std::make_shared<OtherMessagesFunction>(*extra, 0);
    } else if (Selects(formula_)) {
      throw std::logic_error("only WithResiduals() can be differentiated");
    }
    for (size_t term = 0; term < formula_.ops.size(); ++term) {
      rules.partials.push_back(Differentiate(term, extra));
    }
    return rules;
  });
}

Values ReduceFunction::Operands(Backend& backend, const Values& primals) const {
  Values operands = primals;
  operands.resize(inputs().size());
  if (formula_.winners == Winners::kRecord) {
    operands.push_back(primals.back());
  } else if (rules().messages) {
    operands.push_back(backend.Apply(
        rules().other_messages, backend.Apply(rules().messages, operands))[0]);
  }
  return operands;
}

Values ReduceFunction::Jvp(Backend& backend, const Values& primals,
                           const Values& tangents) const {
  const Values operands = Operands(backend, primals);
  Value sum;
  for (size_t term = 0; term < formula_.ops.size(); ++term) {
    if (!tangents.at(term).has_value()) continue;
    const Partial& partial = rules().partials[term];
    const Values arguments = Select(tangents[term], operands, partial.operands);
    sum = Accumulate(backend, sum, backend.Apply(partial.jvp, arguments)[0]);
  }
  return {sum};
}

Values ReduceFunction::Vjp(Backend& backend, const Values& primals,
                           const Values& cotangents,
                           const std::vector<bool>& wanted) const {
  Values gradients(inputs().size());
  if (std::ranges::count(wanted, true) == 0) return gradients;
  const Values operands = Operands(backend, primals);
  for (size_t term = 0; term < formula_.ops.size(); ++term) {
    if (!wanted.at(term)) continue;
    const Partial& partial = rules().partials[term];
    gradients[term] = backend.Apply(
        partial.vjp, Select(cotangents.at(0), operands, partial.operands))[0];
  }
  return gradients;
}

// The samples become one more feature axis. Unbatched inputs broadcast on it.
FunctionPtr ReduceFunction::Batched(const std::vector<bool>& batched,
                                    int64_t size) const {
  size_t ndim = formula_.out().features.size();
  if (formula_.out().axis == Axis::kNone) return nullptr;
  for (const ArraySpec& spec : inputs()) {
    if (spec.axis == Axis::kNone) return nullptr;
    ndim = std::max(ndim, spec.features.size());
  }
  const auto add_axis = [&](Shape& features) {
    features.insert(features.begin(), ndim + 1 - features.size(), 1);
    features[0] = size;
  };
  Formula formula = formula_;
  for (size_t i = 0; i < inputs().size(); ++i) {
    if (batched.at(i)) add_axis(formula.inputs[i].features);
  }
  for (ArraySpec& spec : formula.outputs) add_axis(spec.features);
  return Make(std::move(formula));
}

std::string ReduceFunction::Name() const {
  constexpr std::string_view kReducers[] = {"sum", "mean", "max", "min",
                                            "prod"};
  constexpr std::string_view kSigns = "+-*/";
  std::string name(kReducers[static_cast<size_t>(formula_.reducer)]);
  name +=
      formula_.factor == 1 ? "(x" : "(" + RealString(formula_.factor) + "*x";
  for (const Op op : std::span(formula_.ops).subspan(1)) {
    name += {kSigns[static_cast<size_t>(op)], 'x'};
  }
  name += formula_.average ? "/degree)" : ")";
  if (formula_.zero_absorbs) name += "_absorbing";
  return formula_.winners == Winners::kFollow ? name + "_of_winners" : name;
}

}  // namespace edgefold::internal
