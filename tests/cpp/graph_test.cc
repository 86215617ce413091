#include "kernels/graph.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "kernels/topology/indices.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using enum Target;
using std::invalid_argument;

Ids ToIds(const Array& array) {
  if (array.dtype() != kInt64 || array.ndim() != 1) {
    ADD_FAILURE() << "ids must be a 1-D int64 array";
    return {};
  }
  return {array.data<int64_t>(), array.data<int64_t>() + array.size()};
}

Ids Degrees(const Ids& ends, int64_t nodes) {
  Ids degrees(nodes);
  for (const int64_t node : ends) ++degrees[node];
  return degrees;
}

void ExpectHolds(const Graph& graph, const EdgeList& edges) {
  ASSERT_EQ(graph.num_src(), edges.num_src);
  ASSERT_EQ(graph.num_dst(), edges.num_dst);
  ASSERT_EQ(graph.num_edges(), edges.Count(kEdge));
  const auto [src, dst] = graph.Edges();
  EXPECT_EQ(ToIds(src), edges.src);
  EXPECT_EQ(ToIds(dst), edges.dst);
  EXPECT_EQ(ToIds(graph.OutDegrees()), Degrees(edges.src, edges.num_src));
  EXPECT_EQ(ToIds(graph.InDegrees()), Degrees(edges.dst, edges.num_dst));
  // The kernels must see the same edges as the accessors.
  Random random;
  const Problem problem = RandomProblem(
      random, {Reducer::kSum, Op::kMul, {kSrc, kEdge}}, edges, {{2}, {2}});
  EXPECT_TRUE(Bounds(Reference(problem), kFloat64)
                  .Hold(problem.Run(graph, problem.Arrays(kFloat64))));
}

// The parameter says whether ids are stored in 64 bits.
class GraphTest : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override { internal::store_all_ids_wide_for_test = GetParam(); }
  void TearDown() override { internal::store_all_ids_wide_for_test = false; }

  static std::vector<EdgeList> Examples() {
    Random random;
    return {{{}, {}, 0, 0},
            {{}, {}, 2, 3},
            // Parallel edges, a loop and isolated nodes.
            {{2, 0, 2, 1, 0}, {1, 3, 1, 1, 1}, 4, 6},
            // Large enough to be built by several tasks.
            RandomEdges(random, 900, RandomIds(random, 700, 300))};
  }
};

TEST_P(GraphTest, FromEdges) {
  for (const EdgeList& edges : Examples()) ExpectHolds(edges.Build(), edges);
}

TEST_P(GraphTest, TakesIdsOfAnyIntegerTypeAndStride) {
  const std::vector<uint8_t> src = {200, 0, 1};
  const std::vector<int16_t> dst = {1, -1, 0, -1, 2};
  ExpectHolds(Graph::FromEdges(src, {&dst.back(), {3}, {-2}}, 201, 3),
              {{200, 0, 1}, {2, 0, 1}, 201, 3});
}

TEST_P(GraphTest, OwnsItsIndices) {
  const EdgeList edges{{0, 1}, {1, 1}, 2, 2};
  EdgeList given = edges;
  const Graph graph = given.Build();
  given.src[0] = 1;
  given.dst[0] = 0;
  graph.Edges().first.data<int64_t>()[0] = 1;
  graph.InDegrees().data<int64_t>()[0] = 9;
  ExpectHolds(graph, edges);
}

TEST_P(GraphTest, FromCsr) {
  const Ids indptr = {0, 2, 2, 3};
  const Ids indices = {3, 1, 0};
  const Ids edge_ids = {2, 0, 1};
  ExpectHolds(Graph::FromCsr(indptr, indices, 3, 4, kSrc),
              {{0, 0, 2}, {3, 1, 0}, 3, 4});
  ExpectHolds(Graph::FromCsr(indptr, indices, 4, 3, kDst),
              {{3, 1, 0}, {0, 0, 2}, 4, 3});
  ExpectHolds(Graph::FromCsr(indptr, indices, 3, 4, kSrc, edge_ids),
              {{0, 2, 0}, {1, 0, 3}, 3, 4});
  ExpectHolds(Graph::FromCsr(indptr, indices, 4, 3, kDst, edge_ids),
              {{1, 0, 3}, {0, 2, 0}, 4, 3});
}

TEST_P(GraphTest, ReverseKeepsEdgeIdsAndOutlivesTheOriginal) {
  for (const EdgeList& edges : Examples()) {
    const Graph reversed = edges.Build().Reverse();
    ExpectHolds(reversed, {edges.dst, edges.src, edges.num_dst, edges.num_src});
    ExpectHolds(reversed.Reverse(), edges);
  }
}

TEST_P(GraphTest, SortEdgesOrdersByDestinationThenSource) {
  for (const EdgeList& edges : Examples()) {
    Ids order(edges.src.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t edge) {
      return std::pair(edges.dst[edge], edges.src[edge]);
    });
    EdgeList expected{{}, {}, edges.num_src, edges.num_dst};
    for (const int64_t edge : order) {
      expected.src.push_back(edges.src[edge]);
      expected.dst.push_back(edges.dst[edge]);
    }
    for (const Graph& graph :
         {edges.Build(),
          Graph::FromEdges(edges.dst, edges.src, edges.num_dst, edges.num_src)
              .Reverse()}) {
      const auto [sorted, old_ids] = graph.SortEdges();
      EXPECT_EQ(ToIds(old_ids), order);
      ExpectHolds(sorted, expected);
    }
  }
}

TEST_P(GraphTest, FromEdgesRefusesBadInput) {
  const Ids good = {0, 1};
  // 2^32 would pass if it were narrowed before it is checked.
  for (const Ids& bad :
       {Ids{0, 2}, Ids{0, -1}, Ids{0, int64_t{1} << 32}, Ids{0}}) {
    EXPECT_THROW(Graph::FromEdges(bad, good, 2, 2), invalid_argument);
    EXPECT_THROW(Graph::FromEdges(good, bad, 2, 2), invalid_argument);
  }
  EXPECT_THROW(Graph::FromEdges(Ids{}, Ids{}, -1, 2), invalid_argument);
  EXPECT_THROW(Graph::FromEdges(Values{0, 1}, good, 2, 2), invalid_argument);
  EXPECT_THROW(Graph::FromEdges({good.data(), {2, 1}}, good, 2, 2),
               invalid_argument);
}

TEST_P(GraphTest, FromCsrRefusesBadInput) {
  const Ids indptr = {0, 1, 2};
  const Ids indices = {0, 1};
  for (const Ids& bad : {Ids{0, 2, 1}, Ids{0, 1, 3}, Ids{0, 1, 1}, Ids{1, 1, 2},
                         Ids{0, -1, 2}, Ids{0, 2}, Ids{}}) {
    EXPECT_THROW(Graph::FromCsr(bad, indices, 2, 2, kDst), invalid_argument);
  }
  EXPECT_THROW(Graph::FromCsr(Ids{0, 2, 1, 2}, indices, 3, 3, kDst),
               invalid_argument);
  for (const Ids& bad : {Ids{0, 2}, Ids{0, -1}, Ids{0}}) {
    EXPECT_THROW(Graph::FromCsr(indptr, bad, 2, 2, kSrc), invalid_argument);
    EXPECT_THROW(Graph::FromCsr(indptr, indices, 2, 2, kSrc, bad),
                 invalid_argument);
  }
  EXPECT_THROW(Graph::FromCsr(indptr, indices, 2, 2, kSrc, Ids{1, 1}),
               invalid_argument);
  EXPECT_THROW(Graph::FromCsr(indptr, indices, 2, 2, kEdge), invalid_argument);
}

INSTANTIATE_TEST_SUITE_P(WideIds, GraphTest, testing::Bool(),
                         testing::PrintToStringParamName());

// Each way of sorting a row, for ids of each number of digits.
TEST(GraphTest, RowsOfEveryLengthAreOrderedBySourceAndThenEdge) {
  Random random;
  Ids degrees(70);
  std::iota(degrees.begin(), degrees.end(), 0);
  degrees.push_back(5000);
  for (const int64_t sources : {5, 300, 70000, 1 << 25, (1 << 25) + 1}) {
    for (const bool is_grouped : {false, true}) {
      EdgeList edges = RandomEdges(random, sources, degrees);
      edges.src[0] = sources - 1;
      if (is_grouped) std::ranges::sort(edges.dst);
      Ids order(edges.src.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](int64_t i) {
        return std::pair(edges.dst[i], edges.src[i]);
      });
      const Array old_ids = edges.Build().SortEdges().second;
      EXPECT_TRUE(std::ranges::equal(
          order, std::span(old_ids.data<int64_t>(), order.size())))
          << sources;
    }
  }
}

}  // namespace
}  // namespace edgefold::test
