// Rows that are split into segments, and graphs that outgrow the caches.

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/topology/csr.h"
#include "kernels/topology/indices.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using enum Reducer;
using enum Target;
using internal::kSegmentEdges;

class HubTest : public testing::Test {
 protected:
  void TearDown() override { internal::store_all_ids_wide_for_test = false; }

  Random random_;
  EdgeList edges_ = RandomEdges(
      random_, 50,
      {kSegmentEdges + 1, 0, 3, kSegmentEdges, 2 * kSegmentEdges + 5, 1});
};

TEST_F(HubTest, OpTable) {
  for (const Kernel& kernel : AllKernels()) {
    // Products this long overflow, so they have a test of their own.
    if (kernel.reducer == kProd) continue;
    ExpectMatchesReference(RandomProblem(random_, kernel, edges_, {{3}, {3}}));
  }
}

TEST_F(HubTest, WideRowsMapsAndWideIds) {
  for (const bool wide : {false, true}) {
    internal::store_all_ids_wide_for_test = wide;
    for (const Reducer reducer : {kSum, kMean, kMax, kMin}) {
      const Kernel kernel{reducer, Op::kMul, {kSrc, kEdge}};
      ExpectMatchesReference(
          RandomProblem(random_, kernel, edges_, {{129}, {}}));
      ExpectMatchesReference(
          RandomProblem(random_, kernel, edges_, {{3, 7}, {3, 1}}, kMapAll));
    }
  }
}

// Among thousands of coarse values, every segment would hold the extreme.
TEST_F(HubTest, OneEdgeDecides) {
  const Ids places = {0, kSegmentEdges - 1, kSegmentEdges,
                      2 * kSegmentEdges - 1, 2 * kSegmentEdges};
  const int64_t degree = places.back() + 1;
  const int64_t width = std::ssize(places);
  const EdgeList edges{Ids(degree, 0), Ids(degree, 0), 1, 1};
  for (const Reducer reducer : {kSum, kMean, kMax, kMin, kProd}) {
    for (const double odd : {-3.0, 0.0, 3.0, std::nan("")}) {
      Dense data = Full({degree, width}, 1);
      for (int64_t i = 0; i < width; ++i) {
        data.values[places[i] * width + i] = odd;
      }
      ExpectMatchesReference({{reducer, std::nullopt, {kEdge}}, edges, {data}});
    }
  }
}

TEST_F(HubTest, Products) {
  for (const Op op : {Op::kMul, Op::kDiv}) {
    Problem problem = RandomProblem(random_, {kProd, op, {kSrc, kEdge}}, edges_,
                                    {{19}, {19}});
    // Signs, and a few factors of two: any order of them stays in range.
    for (Dense& input : problem.inputs) {
      for (double& value : input.values) value = std::copysign(1.0, value);
    }
    Values& weights = problem.inputs[1].values;
    for (const int64_t i : RandomIds(random_, 200, std::ssize(weights))) {
      weights[i] *= 2;
    }
    ExpectMatchesReference(problem);
  }
}

TEST(DenseGraphTest, MatchesReference) {
  Random random;
  Ids degrees = RandomIds(random, 300, 250);
  degrees[7] = 0;
  degrees[100] = kSegmentEdges + 100;
  const EdgeList edges = RandomEdges(random, 4000, degrees);
  ASSERT_GT(edges.Count(kEdge), 100 * edges.num_dst);
  const auto check = [&](const Kernel& kernel, const Features& features) {
    ExpectMatchesReference(RandomProblem(random, kernel, edges, features));
  };
  check({kSum, std::nullopt, {kSrc}}, {{300}, {}});
  check({kMean, std::nullopt, {kSrc}}, {{256}, {}});
  check({kMax, Op::kMul, {kSrc, kDst}}, {{257}, {257}});
  check({kSum, Op::kMul, {kSrc, kEdge}}, {{257}, {}});
  check({kSum, Op::kMul, {kSrc, kEdge}}, {{4, 64}, {4, 1}});
  check({kNone, Op::kDot, {kSrc, kDst}}, {{257}, {257}});
}

// Sources, and shuffled weights, of over 1 MiB have loops that prefetch.
TEST(SparseGraphTest, NarrowRowsMatchReference) {
  Random random;
  const EdgeList edges =
      RandomEdges(random, 17000, RandomIds(random, 20000, 30));
  ASSERT_GT(edges.Count(kEdge), 1 << 18);
  const Graph graph = edges.Build();
  const auto check = [&](const Kernel& kernel, const Features& features) {
    const Problem problem = RandomProblem(random, kernel, edges, features);
    const Bounds bounds(Reference(problem), kFloat32);
    const std::vector<Array> arrays = problem.Arrays(kFloat32);
    ForEachVariant([&] {
      EXPECT_TRUE(bounds.Hold(problem.Run(graph, arrays))) << problem.Name();
    });
  };
  check({kMean, std::nullopt, {kSrc}}, {{16}, {}});
  check({kMax, std::nullopt, {kSrc}}, {{17}, {}});
  check({kSum, Op::kMul, {kSrc, kEdge}}, {{16}, {}});
  check({kSum, Op::kMul, {kSrc, kEdge}}, {{2, 8}, {2, 1}});
}

}  // namespace
}  // namespace edgefold::test
