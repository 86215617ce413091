// A Script is a fold as its user wrote it, in Python or in C++. This file has
// the public rules of shapes and types, and says what each operation means.
//
// fold("sum", g, (src(x) + 1).relu()) has the input x, the result {"sum", 3},
// and
//
//   0: {"src", {}, {0}}   1: {"number", {}, {}, 1}   2: {"add", {0, 1}}
//   3: {"relu", {2}}

#ifndef EDGEFOLD_KERNELS_MESSAGE_SCRIPT_H_
#define EDGEFOLD_KERNELS_MESSAGE_SCRIPT_H_

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kernels/message/expression.h"

namespace edgefold::internal {

struct Script {
  // `integers` has axes and sizes. For "src", "dst" and "edge" it has the input
  // and then its map, if any; for "shared" the input; for "dropout" the seed.
  struct Step {
    std::string op;
    std::vector<int> operands = {};  // Earlier steps.
    std::vector<int64_t> integers = {};
    double number = 0;
  };

  // Only names, features and types are read.
  std::vector<ArraySpec> inputs;
  std::vector<Step> steps;
  std::vector<std::pair<std::string, int>> results;  // Reducers and steps.
};

// What a step gives. A mask is a message of zeros and ones.
enum class Form : uint8_t { kMessage, kMask, kShared, kNumber };
struct StepType {
  Form form;
  Shape shape;
};

// The type of an operation's result. Throws if the operands do not fit it.
StepType TypeOfStep(std::string_view op, std::span<const StepType> operands,
                    std::span<const int64_t> integers);

// Translates a script step by step, with no rewrites. Throws if it is invalid.
Expression Lower(const Script& script);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_SCRIPT_H_
