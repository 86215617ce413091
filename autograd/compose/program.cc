#include "autograd/compose/program.h"

#include <algorithm>
#include <any>
#include <ranges>
#include <utility>

namespace edgefold::internal {
namespace {

template <class T>
std::vector<T> Pick(const std::vector<T>& values,
                    const std::vector<size_t>& numbers) {
  std::vector<T> picked;
  picked.reserve(numbers.size());
  for (const size_t number : numbers) picked.push_back(values[number]);
  return picked;
}

bool Any(const Values& values) {
  return std::ranges::any_of(values, &Value::has_value);
}

}  // namespace

class Program::Recorder final : public Backend {
 public:
  explicit Recorder(Program& program) : program_(program) {}

  Values Apply(const FunctionPtr& function, const Values& inputs) override {
    Step step{function, {}, {}};
    for (const Value& input : inputs)
      step.operands.push_back(std::any_cast<size_t>(input));
    for (size_t i = 0; i < (function ? function->num_results() : 1); ++i) {
      step.results.push_back(program_.num_inputs_ + program_.step_of_.size());
      program_.step_of_.push_back(program_.steps_.size());
    }
    Values results(step.results.begin(), step.results.end());
    program_.steps_.push_back(std::move(step));
    return results;
  }

  Value Add(const Value& a, const Value& b) override {
    return Apply(nullptr, {a, b})[0];
  }

 private:
  Program& program_;
};

// Computes each value on first need.
class Program::Evaluation {
 public:
  Evaluation(const Program& program, Backend& backend, Values inputs)
      : program_(program), backend_(backend), values_(std::move(inputs)) {
    values_.resize(program.num_inputs_);
    values_.resize(program.num_inputs_ + program.step_of_.size());
  }

  const Value& operator[](size_t number) {
    if (number < program_.num_inputs_ || values_[number].has_value())
      return values_[number];
    const Step& step =
        program_.steps_[program_.step_of_[number - program_.num_inputs_]];
    Values operands;
    for (const size_t operand : step.operands)
      operands.push_back((*this)[operand]);
    const Values results = step.function
                               ? backend_.Apply(step.function, operands)
                               : Values{backend_.Add(operands[0], operands[1])};
    for (size_t i = 0; i < results.size(); ++i)
      values_[step.results[i]] = results[i];
    return values_[number];
  }

  Values Primals(const Step& step, const std::vector<bool>& needed) {
    Values primals;
    for (const auto* numbers : {&step.operands, &step.results}) {
      for (const size_t number : *numbers) {
        primals.push_back(needed[primals.size()] ? (*this)[number] : Value());
      }
    }
    return primals;
  }

 private:
  const Program& program_;
  Backend& backend_;
  Values values_;
};

Program::Program(size_t num_inputs, const Body& body)
    : num_inputs_(num_inputs) {
  Values inputs(num_inputs);
  for (size_t i = 0; i < num_inputs; ++i) inputs[i] = i;
  Recorder recorder(*this);
  for (const Value& result : body(recorder, inputs)) {
    results_.push_back(std::any_cast<size_t>(result));
  }
  const auto need = [&](size_t number) {
    if (number >= num_inputs)
      steps_[step_of_[number - num_inputs]].is_needed = true;
  };
  std::ranges::for_each(results_, need);
  for (size_t i = steps_.size(); i-- > 0;) {
    if (steps_[i].is_needed) std::ranges::for_each(steps_[i].operands, need);
  }
}

Values Program::Run(Backend& backend, const Values& inputs) const {
  Evaluation values(*this, backend, inputs);
  Values results;
  for (const size_t number : results_) results.push_back(values[number]);
  return results;
}

Values Program::Jvp(Backend& backend, const Values& inputs,
                    const Values& tangents) const {
  Evaluation values(*this, backend, inputs);
  Values tangent_of = tangents;
  tangent_of.resize(num_inputs_ + step_of_.size());
  for (const Step& step : steps_) {
    const Values given = Pick(tangent_of, step.operands);
    if (!step.is_needed || !Any(given)) continue;
    if (!step.function) {
      tangent_of[step.results[0]] = Accumulate(backend, given[0], given[1]);
      continue;
    }
    // Jvp reads the same primals as its transpose, Vjp.
    std::vector<bool> active;
    active.reserve(given.size());
    for (const Value& tangent : given) active.push_back(tangent.has_value());
    const Values results = step.function->Jvp(
        backend, values.Primals(step, step.function->PrimalsToSave(active)),
        given);
    for (size_t i = 0; i < results.size(); ++i)
      tangent_of[step.results[i]] = results[i];
  }
  return Pick(tangent_of, results_);
}

Values Program::Vjp(Backend& backend, const Values& inputs,
                    const Values& cotangents,
                    const std::vector<bool>& wanted) const {
  std::vector<bool> active = wanted;
  active.resize(num_inputs_ + step_of_.size());
  for (const Step& step : steps_) {
    const bool any = std::ranges::any_of(
        step.operands, [&](size_t i) { return bool{active[i]}; });
    for (const size_t result : step.results) active[result] = any;
  }
  Evaluation values(*this, backend, inputs);
  Values totals(active.size());
  const auto send = [&](size_t number, const Value& gradient) {
    if (active[number])
      totals[number] = Accumulate(backend, totals[number], gradient);
  };
  for (size_t i = 0; i < results_.size(); ++i)
    send(results_[i], cotangents.at(i));
  for (const Step& step : std::views::reverse(steps_)) {
    Values gradients = Pick(totals, step.results);
    if (!Any(gradients)) continue;
    if (step.function) {
      const std::vector<bool> needed = Pick(active, step.operands);
      gradients = step.function->Vjp(
          backend, values.Primals(step, step.function->PrimalsToSave(needed)),
          gradients, needed);
    } else {
      gradients.push_back(gradients[0]);
    }
    for (size_t i = 0; i < gradients.size(); ++i)
      send(step.operands[i], gradients[i]);
  }
  totals.resize(num_inputs_);
  return totals;
}

}  // namespace edgefold::internal
