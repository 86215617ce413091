#include "kernels/message/pass.h"

#include <set>

namespace edgefold::internal {

std::vector<int> ArraysReadBy(const Pass& pass) {
  std::set<int> arrays;
  for (const Instruction& instruction : pass.instructions) {
    for (const Register& in : instruction.in) {
      if (in.home == Register::Home::kArray) arrays.insert(in.index);
    }
  }
  return {arrays.begin(), arrays.end()};
}

std::vector<int> ArraysWrittenBy(const Pass& pass) {
  std::vector<int> arrays;
  for (const Instruction& instruction : pass.instructions) {
    if (instruction.out.home == Register::Home::kArray)
      arrays.push_back(instruction.out.index);
    if (instruction.winners >= 0) arrays.push_back(instruction.winners);
  }
  return arrays;
}

}  // namespace edgefold::internal
