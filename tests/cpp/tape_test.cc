#include <gtest/gtest.h>

#include <vector>

#include "autograd/eager.h"

namespace edgefold::test {
namespace {

// By recursion, either would overflow the stack.
TEST(TapeTest, ALongOneIsWalkedAndFreed) {
  using eager::Variable;
  const std::vector<int> node = {0};
  const Graph loop = Graph::FromEdges(node, node, 1, 1);
  const std::vector<float> three = {3};
  const Variable x = Variable::Parameter({three, nullptr});
  Variable y = x;
  for (int i = 0; i < 200'000; ++i) {
    y = eager::CopyReduce(Reducer::kSum, loop, {Target::kSrc, y});
  }
  const Variable dx = eager::Grad(y, Variable::Constant(x.value()), {x})[0];
  EXPECT_EQ(*dx.value().data<float>(), 3);
}

}  // namespace
}  // namespace edgefold::test
