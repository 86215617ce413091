// Whichever allocation fails, the call throws std::bad_alloc, and the graph
// goes on giving the same bits.

#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <new>
#include <optional>
#include <vector>

#include "autograd/eager.h"
#include "kernels/topology/csr.h"
#include "tests/cpp/check.h"

namespace {

// The allocation that finds this at 0 fails.
std::atomic<int64_t> countdown = -1;

bool ShouldFail() { return countdown.fetch_sub(1) == 0; }

}  // namespace

// The linker's --wrap sends the library's allocations here.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void* __real_aligned_alloc(size_t alignment, size_t size);
void* __wrap_aligned_alloc(size_t alignment, size_t size) {
  return ShouldFail() ? nullptr : __real_aligned_alloc(alignment, size);
}
void* __real__Znwm(size_t size);  // operator new
void* __wrap__Znwm(size_t size) {
  if (ShouldFail()) throw std::bad_alloc();
  return __real__Znwm(size);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace edgefold::test {
namespace {

using enum Reducer;
using enum Target;

// Whether `call` threw, when its allocation of this number failed. Nothing if
// it made fewer.
std::optional<bool> ThrowsAt(int64_t number,
                             const std::function<void()>& call) {
  bool threw = false;
  countdown = number;
  try {
    call();
  } catch (const std::bad_alloc&) {
    threw = true;
  }
  if (countdown.exchange(-1) >= 0) return std::nullopt;
  return threw;
}

// With a hub, and enough edges for several threads.
std::vector<Problem> Problems() {
  Random random;
  Ids degrees = RandomIds(random, 60, 40);
  degrees[3] = 2 * internal::kSegmentEdges + 1;
  const EdgeList edges = RandomEdges(random, 50, degrees);
  return {
      RandomProblem(random, {kSum, Op::kMul, {kSrc, kEdge}}, edges, {{33}, {}}),
      RandomProblem(random, {kMax, Op::kAdd, {kSrc, kDst}}, edges, {{9}, {9}}),
      RandomProblem(random, {kNone, Op::kDot, {kSrc, kDst}}, edges, {{9}, {9}}),
      RandomProblem(random, {kProd, Op::kDiv, {kSrc, kEdge}}, edges,
                    {{2}, {2}}),
      RandomProblem(random, {kNone, Op::kSub, {kSrc, kEdge}}, edges,
                    {{3, 1}, {1, 5}}, kMapOut),
      RandomProblem(random, {kMin, Op::kDot, {kDst, kEdge}}, edges,
                    {{2, 3}, {1, 3}}),
      RandomProblem(random, {kMean, Op::kMul, {kSrc, kEdge}}, edges,
                    {{3, 5}, {3, 1}}, kMapAll)};
}

// The result and both gradients.
std::vector<Array> Step(const Problem& problem, const Graph& graph,
                        const std::vector<Array>& arrays,
                        const Context& context) {
  using eager::Variable;
  const std::vector inputs = {Variable::Parameter(arrays[0]),
                              Variable::Parameter(arrays[1])};
  const Kernel& kernel = problem.kernel;
  const Variable out = eager::BinaryReduce(
      kernel.reducer, kernel.op.value_or(Op::kAdd), graph,
      {kernel.targets[0], inputs[0], problem.Map(0)},
      {kernel.targets[1], inputs[1], problem.Map(1)}, problem.Rows(), context);
  const auto gradients =
      eager::Grad(out, Variable::Constant(out.value()), inputs);
  return {out.value(), gradients[0].value(), gradients[1].value()};
}

class OutOfMemoryTest : public testing::TestWithParam<int> {
 protected:
  const Context context_{GetParam()};
};

TEST_P(OutOfMemoryTest, LeavesTheGraphUsable) {
  for (const Problem& problem : Problems()) {
    const std::vector<Array> arrays = problem.Arrays(kFloat32);
    const std::vector<Array> expected =
        Step(problem, problem.edges.Build(), arrays, Context(1));
    int64_t failures = 0;
    for (int64_t number = 0;; ++number) {
      const Graph graph = problem.edges.Build();
      const auto threw =
          ThrowsAt(number, [&] { Step(problem, graph, arrays, context_); });
      if (!threw) break;
      failures += *threw ? 1 : 0;
      const std::vector<Array> actual = Step(problem, graph, arrays, context_);
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(SameBits(actual[i], expected[i]))
            << problem.Name() << ", allocation " << number << ", array " << i;
      }
    }
    EXPECT_GT(failures, 20) << problem.Name();
  }
}

TEST_P(OutOfMemoryTest, BuildingThrows) {
  const EdgeList edges = Problems()[0].edges;
  int64_t number = 0;
  int64_t failures = 0;
  while (const auto threw = ThrowsAt(number, [&] {
           edges.Build(context_).Reverse().SortEdges(context_);
         })) {
    failures += *threw ? 1 : 0;
    ++number;
  }
  EXPECT_GT(failures, 10);
}

INSTANTIATE_TEST_SUITE_P(Threads, OutOfMemoryTest, testing::Values(1, 3));

TEST(OutOfMemoryIntoTest, LeavesTheOutputUntouched) {
  for (const Problem& problem : Problems()) {
    const std::vector<Array> arrays = problem.Arrays(kFloat32);
    const Dense before =
        Full(problem.Run(problem.edges.Build(), arrays).shape(), 7);
    for (int64_t number = 0;; ++number) {
      const Graph graph = problem.edges.Build();
      const Array out = ToArray(before, kFloat32);
      const auto threw =
          ThrowsAt(number, [&] { problem.RunInto(out, graph, arrays); });
      if (!threw) break;
      EXPECT_TRUE(!*threw || ToDense(out).values == before.values)
          << problem.Name() << ", allocation " << number;
    }
  }
}

}  // namespace
}  // namespace edgefold::test
