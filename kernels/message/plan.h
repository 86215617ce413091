// A Plan says which values of an expression are stored, and which steps compute
// them. It is made once, for every graph and device.
//
// A value is stored if it is reduced, or is read from another domain. All else
// is computed again by each pass that needs it, so nothing wide is stored for
// the edges. Reductions that walk the edges in the same order share a pass, as
// soon as all that they read is there. Attention with edge features is:
//
//   edges by destination:  each score, which is kept, and the rows' maxima
//   edges by destination:  the sums of exp(score - maximum), with and without
//                          the values as a factor
//   destinations:          their quotient

#ifndef EDGEFOLD_KERNELS_MESSAGE_PLAN_H_
#define EDGEFOLD_KERNELS_MESSAGE_PLAN_H_

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/message/chain.h"
#include "kernels/message/expression.h"
#include "kernels/message/pass.h"

namespace edgefold::internal {

// Runs a chain on the tuned loops. It may see the arrays in other shapes.
struct ChainStep {
  Chain chain;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// Computes a kOtherProducts.
struct OtherProductsStep {
  std::vector<int> inputs;
  int output;
};

struct Plan {
  struct Step {
    std::variant<ChainStep, OtherProductsStep, Pass> work;
    std::vector<int> creates = {};   // The temporaries that it is first to use,
    std::vector<int> releases = {};  // and those that it is last to use.
  };
  // The array `map` holds rows of the input `table`.
  struct MapUse {
    int map;
    int table;
  };

  std::span<const ArraySpec> inputs() const {
    return std::span(arrays).first(num_inputs);
  }
  std::span<const ArraySpec> outputs() const {
    return std::span(arrays).subspan(num_inputs, num_outputs);
  }

  // The expression's inputs, then its outputs, and then temporaries.
  std::vector<ArraySpec> arrays;
  size_t num_inputs;
  size_t num_outputs;
  DType wide_type;
  std::vector<MapUse> maps;
  std::vector<Step> steps;
};

Plan MakePlan(const Expression& expression);

// The arrays that a step reads or writes.
std::vector<int> ArraysOf(const Plan::Step& step);

// An account of the plan for people, in explain.cc.
std::string Explain(const Plan& plan);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_PLAN_H_
