#include "kernels/sampling.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <set>
#include <stdexcept>
#include <vector>

#include "kernels/topology/indices.h"
#include "kernels/topology/neighbor_sampler.h"
#include "tests/cpp/dense.h"

namespace edgefold::test {
namespace {

Ids ToIds(const Array& array) {
  return {array.data<int64_t>(), array.data<int64_t>() + array.size()};
}

// Checks a sample of a graph whose ids are `spread` apart, and returns its
// edges.
Ids CheckedSample(int64_t spread, Replacement replacement, int threads) {
  constexpr int64_t kNodes = 1500;
  Random random;
  Ids src = RandomIds(random, 20 * kNodes, kNodes);
  Ids dst = RandomIds(random, 20 * kNodes, kNodes);
  std::fill_n(dst.begin(), 8000, 0);
  Ids nodes(kNodes / 3);
  std::iota(nodes.begin(), nodes.end(), 0);
  for (Ids* ids : {&src, &dst, &nodes}) {
    for (int64_t& id : *ids) id *= spread;
  }
  const Graph graph =
      Graph::FromEdges(src, dst, kNodes * spread, kNodes * spread);
  const Ids degrees = ToIds(graph.InDegrees());
  const std::vector<int64_t> fanouts = {18, 9};
  const std::vector<SampledBlock> blocks =
      SampleNeighbors(graph, nodes, fanouts, 7, replacement, Context(threads));
  for (size_t layer = blocks.size(); layer-- > 0;) {
    const SampledBlock& block = blocks[layer];
    const Ids src_ids = ToIds(block.src_ids);
    const Ids edge_ids = ToIds(block.edge_ids);
    EXPECT_EQ(ToIds(block.dst_ids), nodes);
    EXPECT_EQ(Ids(src_ids.begin(), src_ids.begin() + std::ssize(nodes)), nodes);
    EXPECT_EQ(std::set(src_ids.begin(), src_ids.end()).size(), src_ids.size());
    const auto [u, v] = block.graph.Edges();
    for (size_t i = 0; i < edge_ids.size(); ++i) {
      EXPECT_EQ(src_ids[u.data<int64_t>()[i]], src[edge_ids[i]]);
      EXPECT_EQ(nodes[v.data<int64_t>()[i]], dst[edge_ids[i]]);
    }
    Ids counts;
    for (const int64_t node : nodes) {
      const bool repeats =
          replacement == Replacement::kWith && degrees[node] > 0;
      counts.push_back(repeats ? fanouts[layer]
                               : std::min(fanouts[layer], degrees[node]));
    }
    EXPECT_EQ(ToIds(block.graph.InDegrees()), counts);
    nodes = src_ids;
  }
  return ToIds(blocks[0].edge_ids);
}

TEST(Sampling, DependsOnNeitherThreadsNorHowIdsAreStored) {
  for (const Replacement replacement :
       {Replacement::kWithout, Replacement::kWith}) {
    const Ids expected = CheckedSample(1, replacement, 1);
    EXPECT_EQ(CheckedSample(600, replacement, 3), expected);
    internal::store_all_ids_wide_for_test = true;
    EXPECT_EQ(CheckedSample(1, replacement, 3), expected);
    internal::store_all_ids_wide_for_test = false;
  }
}

TEST(Sampling, ChecksACallersCsrWhereItReadsIt) {
  const auto sample = [](const Ids& indptr, const Ids& indices) {
    internal::SampleSubgraph(Context(1), indptr, indices, Ids{0}, Ids{2}, 0,
                             false);
  };
  EXPECT_NO_THROW(sample({0, 1, 1}, {1}));
  for (const Ids& indptr : {Ids{0, 2, 2}, Ids{1, 0, 1}, Ids{-1, 1, 1}, Ids{}})
    EXPECT_THROW(sample(indptr, {1}), std::invalid_argument);
  for (const int64_t source : {-1, 2})
    EXPECT_THROW(sample({0, 1, 1}, {source}), std::invalid_argument);
}

}  // namespace
}  // namespace edgefold::test
