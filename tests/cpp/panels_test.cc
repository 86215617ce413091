// Dense graphs are reduced by panels from their second use on, with the same
// bits.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <latch>
#include <optional>
#include <thread>
#include <vector>

#include "autograd/eager.h"
#include "kernels/topology/topology.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using enum Reducer;
using enum Target;
using internal::kSegmentEdges;

EdgeList Sorted(const EdgeList& edges) {
  const auto [src, dst] = edges.Build().SortEdges().first.Edges();
  const auto ids = [](const Array& a) {
    return Ids(a.data<int64_t>(), a.data<int64_t>() + a.size());
  };
  return {ids(src), ids(dst), edges.Count(kSrc), edges.Count(kDst)};
}

class PanelsTest : public testing::Test {
 protected:
  // Several panels and parts on any machine, with hubs and empty rows.
  static constexpr int64_t kSources = 17000;

  PanelsTest() {
    Ids degrees = RandomIds(random_, 2000, 850);
    degrees.front() = degrees[900] = degrees.back() = 0;
    degrees[5] = kSegmentEdges;
    degrees[6] = kSegmentEdges + 1;
    degrees[1500] = 3 * kSegmentEdges + 7;
    edges_ = RandomEdges(random_, kSources, degrees);
  }

  // The result, and the gradient of x, which shows the winners. Only a graph's
  // first call goes by rows.
  void ExpectSameBits(const Graph& warm, Reducer reducer, const Array& x,
                      const std::optional<Array>& weights = {}) {
    const auto run = [&](const Graph& graph, int threads) {
      const auto input = eager::Variable::Parameter(x);
      const auto out = weights
                           ? eager::BinaryReduce(
                                 reducer, Op::kMul, graph, {kSrc, input},
                                 {kEdge, eager::Variable::Constant(*weights)},
                                 {}, Context(threads))
                           : eager::CopyReduce(reducer, graph, {kSrc, input},
                                               {}, Context(threads));
      std::vector<Array> results = {out.value()};
      if (reducer == kMax || reducer == kMin) {
        const auto ones = ToArray(Full(out.value().shape(), 1), x.dtype());
        results.push_back(
            eager::Grad(out, eager::Variable::Constant(ones), {input})[0]
                .value());
      }
      return results;
    };
    const internal::Csr& csr =
        warm.topology().GroupedBy({}, internal::Axis::kDst);
    const auto panels = [&] {
      return csr.PanelsFor({}, csr.Ids({}, internal::Axis::kSrc),
                           x.strides()[0] * x.dtype().size());
    };
    panels();
    ASSERT_NE(panels(), nullptr);
    ASSERT_GT(panels()->parts().size(), 1);
    EXPECT_TRUE(
        std::ranges::equal(run(edges_.Build(), 2), run(warm, 3), SameBits))
        << x.dtype().name() << " of width " << x.shape()[1] << ", reducer "
        << static_cast<int>(reducer);
  }

  Random random_;
  EdgeList edges_;
};

TEST_F(PanelsTest, SumsGiveTheBitsOfRows) {
  const Graph warm = edges_.Build();
  const Dense weights = RandomFine(random_, {edges_.Count(kEdge)});
  const std::pair<DType, int64_t> cases[] = {{kFloat32, 128},
                                             {kFloat32, 129},
                                             {kFloat64, 65},
                                             {kFloat16, 260},
                                             {kBFloat16, 256}};
  for (const auto& [dtype, width] : cases) {
    const Array x = ToArray(RandomFine(random_, {kSources, width}), dtype);
    const Array w = ToArray(weights, dtype);
    ForEachVariant([&] {
      ExpectSameBits(warm, kMean, x);
      ExpectSameBits(warm, kSum, x, w);
    });
  }
}

TEST_F(PanelsTest, SortedWeightsGiveTheBitsOfRows) {
  edges_ = Sorted(edges_);
  const Graph warm = edges_.Build();
  const Array x = ToArray(RandomFine(random_, {kSources, 128}), kFloat32);
  ExpectSameBits(warm, kSum, x,
                 ToArray(RandomFine(random_, {edges_.Count(kEdge)}), kFloat32));
}

TEST_F(PanelsTest, ExtremesKeepTheirTiesAndNans) {
  const Graph warm = edges_.Build();
  Dense values = RandomCoarse(random_, {kSources, 133});
  for (const int64_t row : {3, 9000, 9001})
    values.values[row * 133 + 40] = std::nan("");
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Array x = ToArray(values, dtype);
    ForEachVariant(
        [&] { ExpectSameBits(warm, dtype == kFloat32 ? kMax : kMin, x); });
  }
}

TEST_F(PanelsTest, EightCallersRaceToBuildThem) {
  const Array x = ToArray(RandomFine(random_, {kSources, 128}), kFloat32);
  const auto sum = [&](const Graph& graph) {
    return CopyReduce(kSum, graph, {kSrc, x}, {}, Context(2));
  };
  const Array expected = sum(edges_.Build());
  const Graph graph = edges_.Build();
  std::latch start(8);
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      start.arrive_and_wait();
      EXPECT_TRUE(SameBits(sum(graph), expected));
    });
  }
}

// Over 64 MiB, it is written past the cache.
TEST(StreamedOutputTest, MatchesReference) {
  Random random;
  const Problem problem = RandomProblem(
      random, {kNone, Op::kAdd, {kSrc, kDst}},
      Sorted(RandomEdges(random, 50, Ids(1800, 200))), {{47}, {47}});
  const Bounds bounds(Reference(problem), kFloat32);
  const Graph graph = problem.edges.Build();
  ForEachVariant([&] {
    EXPECT_TRUE(bounds.Hold(problem.Run(graph, problem.Arrays(kFloat32))));
  });
}

}  // namespace
}  // namespace edgefold::test
