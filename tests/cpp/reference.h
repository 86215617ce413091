// The kernels as one naive loop over the edges, in double.

#ifndef EDGEFOLD_TESTS_CPP_REFERENCE_H_
#define EDGEFOLD_TESTS_CPP_REFERENCE_H_

#include "tests/cpp/dense.h"
#include "tests/cpp/problem.h"

namespace edgefold::test {

struct Expected {
  Dense result;
  // For inputs from RandomCoarse: how far each element may be off before it is
  // stored, in epsilons of the type that the arithmetic is done in. Most are 0.
  Values slack;
};

Expected Reference(const Problem& problem);

}  // namespace edgefold::test

#endif  // EDGEFOLD_TESTS_CPP_REFERENCE_H_
