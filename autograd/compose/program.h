// A Program is a fixed sequence of Functions, none of which may have residuals.
// It is recorded once, and then run or differentiated on any Backend:
//
//   Program p(1, [&](Backend& b, const Values& x) {
//     return Values{b.Add(b.Apply(f, x)[0], x[0])};  // f(x) + x
//   });
//
// If f triples its input, Run maps 2 to 8, and Vjp maps a cotangent 1 to 4.

#ifndef EDGEFOLD_AUTOGRAD_COMPOSE_PROGRAM_H_
#define EDGEFOLD_AUTOGRAD_COMPOSE_PROGRAM_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "autograd/function.h"

namespace edgefold::internal {

class Program {
 public:
  using Body = std::function<Values(Backend&, const Values& inputs)>;

  Program(size_t num_inputs, const Body& body);

  // All three ignore Values after the inputs, and compute only what they need.
  Values Run(Backend& backend, const Values& inputs) const;
  Values Jvp(Backend& backend, const Values& inputs,
             const Values& tangents) const;
  Values Vjp(Backend& backend, const Values& inputs, const Values& cotangents,
             const std::vector<bool>& wanted) const;

 private:
  // Values are numbered: the inputs, and then each step's results.
  struct Step {
    FunctionPtr function;  // Null for an addition.
    std::vector<size_t> operands;
    std::vector<size_t> results;
    bool is_needed = false;
  };
  class Recorder;
  class Evaluation;

  size_t num_inputs_;
  std::vector<Step> steps_;
  std::vector<size_t> step_of_;  // The step that computes each non-input value.
  std::vector<size_t> results_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_COMPOSE_PROGRAM_H_
