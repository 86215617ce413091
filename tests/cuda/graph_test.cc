// Graphs that are built on a GPU, and rows of every length.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "kernels/cuda/device/long_rows.h"
#include "kernels/topology/derived_graphs.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using enum Reducer;
using enum Target;
using internal::cuda::kHubEdges;
using internal::cuda::kShortEdges;
using internal::cuda::kSpanEdges;
using testing::HasSubstr;
using testing::ThrowsMessage;

Ids IdsOf(const Array& array) {
  EXPECT_EQ(internal::DeviceOf(array), TestDevice());
  const Array host = CopyTo(array, Device());
  return {host.data<int64_t>(), host.data<int64_t>() + host.size()};
}

template <class Id>
Array Uploaded(const Ids& ids) {
  return CopyTo(std::vector<Id>(ids.begin(), ids.end()), TestDevice());
}

void ExpectHolds(const Graph& graph, const EdgeList& edges) {
  EXPECT_EQ(graph.device(), TestDevice());
  EXPECT_EQ(IdsOf(graph.Edges().first), edges.src);
  EXPECT_EQ(IdsOf(graph.Edges().second), edges.dst);
  Ids in(edges.num_dst);
  Ids out(edges.num_src);
  for (const int64_t node : edges.dst) ++in[node];
  for (const int64_t node : edges.src) ++out[node];
  EXPECT_EQ(IdsOf(graph.InDegrees()), in);
  EXPECT_EQ(IdsOf(graph.OutDegrees()), out);
}

TEST(GpuGraphTest, IsBuiltFromIdsOnTheDevice) {
  Random random;
  for (const EdgeList& edges :
       {RandomEdges(random, 64, {0, 300, 1, 7}), EdgeList{{}, {}, 0, 3},
        EdgeList{{0}, {0}, 1, 1}}) {
    const auto build = [&](const Array& src, const Array& dst) {
      return Graph::FromEdges(src, dst, edges.num_src, edges.num_dst);
    };
    const Graph graph =
        build(Uploaded<int64_t>(edges.src), Uploaded<uint8_t>(edges.dst));
    ExpectHolds(graph, edges);
    ExpectHolds(
        build(Uploaded<int16_t>(edges.src), Uploaded<uint32_t>(edges.dst)),
        edges);
    ExpectHolds(graph.Reverse(),
                {edges.dst, edges.src, edges.num_dst, edges.num_src});
    ExpectHolds(graph.To(Device::Cuda(0)).To(Device()).To(TestDevice()), edges);
  }
  ExpectHolds(Graph::FromCsr(Uploaded<int32_t>({0, 2, 3}),
                             Uploaded<int32_t>({2, 0, 1}), 2, 3, kSrc),
              {{0, 0, 1}, {2, 0, 1}, 2, 3});
}

TEST(GpuGraphTest, SortsItsEdges) {
  Random random;
  const EdgeList edges = RandomEdges(random, 5, {3, 0, 40, 9});
  const EdgeList reversed{edges.dst, edges.src, edges.num_dst, edges.num_src};
  for (const auto& [graph, list] :
       {std::pair(edges.Build(), edges),
        std::pair(edges.Build().Reverse(), reversed)}) {
    Ids order(list.src.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t i) {
      return std::pair(list.dst[i], list.src[i]);
    });
    EdgeList expected{{}, {}, list.num_src, list.num_dst};
    for (const int64_t i : order) {
      expected.src.push_back(list.src[i]);
      expected.dst.push_back(list.dst[i]);
    }
    const auto [sorted, old_ids] = graph.SortEdges();
    EXPECT_EQ(IdsOf(old_ids), order);
    ExpectHolds(sorted, expected);
  }
}

TEST(GpuGraphTest, RefusesBadIds) {
  const Array good = Uploaded<int32_t>({0, 1, 1});
  for (const Array& bad :
       {Uploaded<int8_t>({0, -1, 5}), Uploaded<int32_t>({0, 2, 2}),
        Uploaded<int64_t>({0, int64_t{1} << 32, 0})}) {
    EXPECT_THAT(
        [&] { Graph::FromEdges(good, bad, 2, 2); },
        ThrowsMessage<std::invalid_argument>(HasSubstr("dst[1] must be")));
  }
  EXPECT_THAT(
      [&] { Graph::FromEdges(good, Ids{0, 0, 0}, 2, 2); },
      ThrowsMessage<std::invalid_argument>(HasSubstr("cuda:1 and cpu")));
  EXPECT_THAT(
      [&] { Graph::FromEdges(good, good, int64_t{1} << 31, 2); },
      ThrowsMessage<std::invalid_argument>(HasSubstr("at most 2000000000")));
}

TEST(GpuGraphTest, ACsrIsReadOnTheDevice) {
  const auto build = [](const Ids& indptr, const Ids& indices,
                        const Ids& edge_ids) {
    return Graph::FromCsr(Uploaded<int16_t>(indptr), Uploaded<uint8_t>(indices),
                          4, 5, kDst, Uploaded<int64_t>(edge_ids));
  };
  const Ids indptr = {0, 0, 3, 3, 4, 4};
  ExpectHolds(build(indptr, {3, 0, 3, 1}, {2, 0, 3, 1}),
              {{0, 1, 3, 3}, {1, 3, 1, 1}, 4, 5});
  ExpectHolds(build(Ids(6, 0), {}, {}), {{}, {}, 4, 5});
  const Ids good = {0, 1, 2, 3};
  const std::tuple<Ids, Ids, Ids, const char*> mistakes[] = {
      {{1, 1, 3, 3, 4, 4}, good, good, "indptr must run from 0 to 4"},
      {{0, 0, 3, 3, 3, 3}, good, good, "indptr must run from 0 to 4"},
      {{0, 3, 2, 3, 4, 4}, good, good, "indptr must not decrease"},
      {{0, -9, 99, 3, 4, 4}, good, good, "indptr[1] must be"},
      {{0, 4}, good, good, "indptr must have 6 entries"},
      {indptr, {0, 1, 4, 3}, good, "indices[2] must be"},
      {indptr, good, {0, 1, 1, 3}, "must be a permutation, but repeats 1"},
      {indptr, good, {0, -1, 2, 4}, "edge_ids[1] must be"},
      {indptr, good, {0, 1, 2}, "edge_ids must have 4 entries"}};
  for (const auto& [offsets, indices, edge_ids, message] : mistakes) {
    EXPECT_THAT([&] { build(offsets, indices, edge_ids); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(message)));
  }
}

TEST(GpuGraphTest, SegmentsAreReadOnTheDevice) {
  const auto build = [](const Ids& lengths, int64_t rows) {
    return internal::SegmentGraph({}, Uploaded<int64_t>(lengths), rows,
                                  TestDevice(), {"seglen", "x"});
  };
  ExpectHolds(build({0, 2, 0, 1, 0}, 3), {{0, 0, 0}, {1, 1, 3}, 1, 5});
  ExpectHolds(build({}, 0), {{}, {}, 1, 0});
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  const std::pair<Ids, const char*> mistakes[] = {
      {{}, "adds up to 0"},
      {{1, 1}, "adds up to 2"},
      {{3, 1}, "adds up to 4"},
      {{4, -1}, "must not be negative"},
      {{kHuge - 1, kHuge - 1, 7}, "more than"}};
  for (const auto& [lengths, message] : mistakes) {
    EXPECT_THAT([&] { build(lengths, 3); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(message)));
  }
}

TEST(GpuGraphTest, MoreRowsThanAreOrderedTogether) {
  Random random;
  Ids degrees = RandomIds(random, 9000, 3);
  degrees[4095] = kShortEdges;
  degrees[4096] = kShortEdges + 1;
  const Problem problem =
      RandomProblem(random, {kSum, std::nullopt, {kSrc}},
                    RandomEdges(random, 9, degrees), {{4}, {}});
  EXPECT_TRUE(
      Bounds(Reference(problem), kFloat32)
          .Hold(problem.Run(problem.edges.Build(), problem.Arrays(kFloat32))));
}

// Where a row starts decides which block finds it.
TEST(GpuGraphTest, RowsOfEveryKindAtEveryBoundary) {
  Random random;
  const Ids lengths = {0,
                       1,
                       kShortEdges - 1,
                       kShortEdges,
                       kShortEdges + 1,
                       int64_t{2} * kShortEdges,
                       kSpanEdges - 1,
                       kSpanEdges,
                       kSpanEdges + 1,
                       kHubEdges - 1,
                       kHubEdges,
                       kHubEdges + 1,
                       int64_t{3} * kSpanEdges - 1,
                       int64_t{3} * kSpanEdges};
  for (int round = 0; round < 24; ++round) {
    Ids degrees;
    for (const int64_t i : RandomIds(random, 5, std::ssize(lengths)))
      degrees.push_back(lengths[i]);
    const EdgeList edges = RandomEdges(random, 9, degrees);
    const Problem problem = RandomProblem(
        random, {round % 2 == 0 ? kSum : kMax, std::nullopt, {kEdge}}, edges,
        {{round % 3 == 0 ? 33 : 4}, {}}, round % 4 == 0 ? kMapOut : 0);
    EXPECT_TRUE(Bounds(Reference(problem), kFloat32)
                    .Hold(problem.Run(edges.Build(), problem.Arrays(kFloat32))))
        << testing::PrintToString(degrees);
  }
}

TEST(GpuGraphTest, MoreTilesThanAGridHolds) {
  Random random;
  const Problem problem =
      RandomProblem(random, {kSum, std::nullopt, {kSrc}}, {{0}, {0}, 1, 1},
                    {{65536 * 32 + 1}, {}});
  EXPECT_TRUE(
      Bounds(Reference(problem), kFloat32)
          .Hold(problem.Run(problem.edges.Build(), problem.Arrays(kFloat32))));
}

// Few of the sources' rows are touched, so they take little memory.
TEST(GpuGraphTest, OffsetsBeyond32Bits) {
  constexpr int64_t kRows = (1 << 13) + 1;
  constexpr int64_t kWidth = 1 << 18;
  const Array all = Array::Empty({kRows, kWidth}, kFloat16, TestDevice());
  Random random;
  const Array last = ToHostArray(RandomCoarse(random, {1, kWidth}), kFloat16);
  internal::CopyFromHost(
      last,
      TensorView(all.data() + (kRows - 1) * kWidth * 2, kFloat16, {1, kWidth})
          .On(TestDevice()),
      {});
  const Graph graph = EdgeList{{kRows - 1}, {0}, kRows, 1}.Build();
  EXPECT_TRUE(SameBits(CopyReduce(kMax, graph, {kSrc, all}), last));
}

}  // namespace
}  // namespace edgefold::test
