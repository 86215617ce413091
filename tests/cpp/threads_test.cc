// Results do not depend on the threads that compute them.

#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <latch>
#include <optional>
#include <thread>
#include <vector>

#include "kernels/topology/csr.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using enum Reducer;
using enum Target;

// Enough work for many tasks, with values whose sums depend on their order.
std::vector<Problem> Problems() {
  Random random;
  Ids degrees = RandomIds(random, 1000, 60);
  degrees[3] = 3 * internal::kSegmentEdges + 1;
  const EdgeList edges = RandomEdges(random, 700, degrees);
  const Features features{{33}, {33}};
  std::vector<Problem> problems;
  for (const Reducer reducer : {kSum, kMean, kMax, kMin, kProd, kNone}) {
    problems.push_back(RandomProblem(random, {reducer, Op::kDot, {kSrc, kDst}},
                                     edges, features));
    problems.push_back(RandomProblem(random, {reducer, Op::kMul, {kSrc, kEdge}},
                                     edges, {{33}, {}},
                                     reducer == kMean ? kMapAll : 0));
  }
  for (Problem& problem : problems) {
    for (Dense& input : problem.inputs) input = RandomFine(random, input.shape);
  }
  return problems;
}

void ExpectSameBitsAsOneThread(const std::vector<Context>& contexts) {
  for (const Problem& problem : Problems()) {
    for (const DType dtype : {kBFloat16, kFloat32}) {
      const std::vector<Array> arrays = problem.Arrays(dtype);
      const auto run = [&](const Context& context) {
        return problem.Run(problem.edges.Build(context), arrays, context);
      };
      const Array expected = run(Context(1));
      for (const Context& context : contexts) {
        EXPECT_TRUE(SameBits(run(context), expected))
            << problem.Name() << " in " << dtype.name() << " on "
            << context.num_threads() << " threads";
      }
    }
  }
}

TEST(ThreadsTest, SameBitsForAnyCount) {
  std::vector<Context> contexts;
  for (int count = 1; count <= 8; ++count) contexts.emplace_back(count);
  ExpectSameBitsAsOneThread(contexts);
}

TEST(ThreadsTest, SameBitsOnTheCallersThreads) {
  std::atomic<int> launches = 0;
  const auto concurrent = [&](int count, const Context::Worker& worker) {
    ++launches;
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i) threads.emplace_back(worker, i);
  };
  const auto backwards = [](int count, const Context::Worker& worker) {
    while (count-- > 0) worker(count);
  };
  // A busy pool may run worker 0 alone.
  const auto alone = [](int /*count*/, const Context::Worker& worker) {
    worker(0);
  };
  ExpectSameBitsAsOneThread(
      {Context(3, concurrent), Context(4, backwards), Context(5, alone)});
  EXPECT_GT(launches, 0);
}

TEST(ThreadsTest, SameBitsUnderCancellation) {
  constexpr int64_t kEdges = 100'000;
  const Graph graph = EdgeList{Ids(kEdges), Ids(kEdges), 1, 1}.Build();
  const Values cycle = {1e8, 1, -1e8};
  Dense messages = Full({kEdges}, 0);
  for (int64_t i = 0; i < kEdges; ++i) messages.values[i] = cycle[i % 3];
  const Array data = ToArray(messages, kFloat32);
  ForEachVariant([&] {
    const auto sum = [&](int threads) {
      return CopyReduce(kSum, graph, {kEdge, data}, {}, Context(threads));
    };
    for (int threads = 2; threads <= 8; ++threads) {
      EXPECT_TRUE(SameBits(sum(threads), sum(1))) << threads;
    }
  });
}

// The graph is new, so the callers race to build what it caches: its CSR by
// source, each edge's row, and its relabelled forms.
TEST(ThreadsTest, EightCallersShareANewGraph) {
  for (const Problem& problem : Problems()) {
    const std::vector<Array> arrays = problem.Arrays(kFloat32);
    const auto run = [&](const Graph& graph, bool backward_first) {
      const Array by_dst = ToArray(Full({graph.num_dst(), 2}, 0.1), kFloat32);
      const auto backward = [&] {
        return CopyReduce(kSum, graph.Reverse(), {kSrc, by_dst}, {},
                          Context(2));
      };
      if (backward_first) backward();
      return std::vector{problem.Run(graph, arrays, Context(2)), backward(),
                         graph.Edges().second};
    };
    const std::vector<Array> expected = run(problem.edges.Build(), false);
    const Graph graph = problem.edges.Build();
    constexpr int kCallers = 8;
    std::latch start(kCallers);
    std::vector<std::jthread> callers(kCallers);
    for (int caller = 0; caller < kCallers; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        start.arrive_and_wait();
        const std::vector<Array> actual = run(graph, caller % 2 == 0);
        for (size_t i = 0; i < expected.size(); ++i) {
          EXPECT_TRUE(SameBits(actual[i], expected[i])) << problem.Name();
        }
      });
    }
  }
}

}  // namespace
}  // namespace edgefold::test
