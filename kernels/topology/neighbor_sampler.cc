#include "kernels/topology/neighbor_sampler.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/errors.h"
#include "kernels/runtime/split_mix.h"

namespace edgefold::internal {
namespace {

// Number `index` of the stream `key`, scaled to be below `bound`.
int64_t DrawBelow(uint64_t key, int64_t index, int64_t bound) {
  return static_cast<int64_t>(__uint128_t{SplitMix::At(key, index)} * bound >>
                              64);
}

// Floyd's algorithm: each step draws from a range that is one longer, and takes
// the range's last number if the drawn one is taken. take(x) returns whether x
// was free, and makes it taken.
template <class Take>
void DrawDistinct(uint64_t key, int64_t degree, std::span<int64_t> ranks,
                  const Take& take) {
  int64_t last = degree - std::ssize(ranks);
  for (int64_t& rank : ranks) {
    const int64_t drawn = DrawBelow(key, last, last + 1);
    rank = take(drawn) ? drawn : last;
    take(rank);
    ++last;
  }
}

// Chooses a row's edges, by their indices in the row.
class RankDrawer {
 public:
  void Draw(uint64_t key, int64_t degree, std::span<int64_t> ranks) {
    // Most rows' sets of taken ranks fit in a register.
    if (degree <= 64) {
      uint64_t taken = 0;
      return DrawDistinct(key, degree, ranks, [&](int64_t rank) {
        const uint64_t bit = uint64_t{1} << rank;
        return (std::exchange(taken, taken | bit) & bit) == 0;
      });
    }
    // Clearing a flag for each edge of a hub would cost more than its sample.
    if (degree > kMostFlags * std::ssize(ranks)) {
      Numbering taken(degree);
      taken.Reserve(2 * std::ssize(ranks));
      return DrawDistinct(key, degree, ranks,
                          [&](int64_t rank) { return taken.Append(rank); });
    }
    if (std::ssize(flags_) < degree) flags_.resize(degree);
    DrawDistinct(key, degree, ranks, [flags = flags_.data()](int64_t rank) {
      return std::exchange(flags[rank], 1) == 0;
    });
    for (const int64_t rank : ranks) flags_[rank] = 0;
  }

 private:
  static constexpr int64_t kMostFlags = 512;
  std::vector<uint8_t> flags_;  // All 0 between rows.
};

void Prefetch(IndexView ids, int64_t i) {
  __builtin_prefetch(ids.narrow != nullptr
                         ? static_cast<const void*>(ids.narrow + i)
                         : ids.wide + i,
                     0, 2);
}

// Writes start, start + 1 and so on. If there is `room`, it writes a fixed
// number first, so that a short row has no loop whose end is mispredicted.
void CountFrom(int64_t start, std::span<int64_t> values, int64_t room) {
  constexpr int64_t kAtOnce = 12;
  int64_t i = 0;
  if (room >= kAtOnce) {
#pragma GCC unroll 12
    for (; i < kAtOnce; ++i) values.data()[i] = start + i;
  }
  for (; i < std::ssize(values); ++i) values[i] = start + i;
}

Array ToArray(std::span<const int64_t> values) {
  Array array = Array::Empty({std::ssize(values)}, kInt64);
  std::ranges::copy(values, array.data<int64_t>());
  return array;
}

IndexView ViewInPlace(const TensorView& ids, std::string_view argument) {
  CountIds(ids, argument);
  CheckOnCpu(ids, argument);
  const bool is_wide = ids.dtype() == kInt64;
  if ((!is_wide && ids.dtype() != kInt32) || !ids.IsContiguous() ||
      reinterpret_cast<uintptr_t>(ids.data()) % ids.dtype().size() != 0) {
    Fail(argument, " must be contiguous and aligned int32 or int64");
  }
  return is_wide ? IndexView{.wide = ids.data<int64_t>()}
                 : IndexView{.narrow = ids.data<int32_t>()};
}

}  // namespace

void Hop::ForRowRuns(const Context& context,
                     const std::function<void(int64_t, int64_t)>& body) const {
  constexpr int64_t kEdgesPerTask = 4096;
  context.ParallelRanges(
      num_rows(), num_rows() / (num_edges() / kEdgesPerTask + 1) + 1, body);
}

void CheckFanouts(std::span<const int64_t> fanouts) {
  for (size_t i = 0; i < fanouts.size(); ++i) {
    if (fanouts[i] < -1) {
      Fail("fanouts[", i, "] must be at least 0, or -1 for all edges, but is ",
           fanouts[i]);
    }
  }
}

NeighborSampler::NeighborSampler(const Context& context,
                                 const Adjacency& adjacency,
                                 const TensorView& nodes, uint64_t seed,
                                 bool replace)
    : context_(context),
      adjacency_(adjacency),
      key_(seed),
      replace_(replace),
      list_(adjacency.num_nodes) {
  const IndexArray ids = ImportIds(
      context, nodes, "nodes", {0, adjacency.num_nodes, "the number of nodes"});
  list_.Reserve(nodes.size());
  for (int64_t i = 0; i < nodes.size(); ++i) {
    if (!list_.Append(ids[i]) && !repeated_node_) repeated_node_ = ids[i];
  }
}

Array NeighborSampler::NodeIds() const { return ToArray(list_.ids()); }

Hop NeighborSampler::Expand(int64_t first, int64_t fanout) {
  constexpr int64_t kMostEdges = std::numeric_limits<int32_t>::max();
  key_ = SplitMix::At(key_, 1);
  const std::span<const int64_t> nodes = list_.ids().subspan(first);
  const bool replaces = replace_ && fanout >= 0;
  struct Row {
    int64_t start;
    int64_t degree;
  };
  const Buffer<Row> rows = Allocate<Row>(std::ssize(nodes));
  std::vector<int64_t> offsets(nodes.size() + 1);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const int64_t start = adjacency_.offsets[nodes[i]];
    const int64_t end = adjacency_.offsets[nodes[i] + 1];
    if (start < 0 || start > end || end > adjacency_.num_edges)
      Fail("the graph's row offsets are out of order at node ", nodes[i]);
    rows[i] = {start, end - start};
    const int64_t count =
        replaces && end > start
            ? fanout
            : static_cast<int64_t>(std::min<uint64_t>(end - start, fanout));
    if (count > kMostEdges - offsets[i]) {
      Fail("a sample must have fewer than 2^31 edges, but a fanout of ", fanout,
           " for ", nodes.size(), " nodes gives more");
    }
    offsets[i + 1] = offsets[i] + count;
  }
  const int64_t edges = offsets.back();
  Hop hop{std::move(offsets), Array::Empty({edges}, kInt64),
          IndexArray(edges, adjacency_.num_nodes)};

  hop.ForRowRuns(context_, [&](int64_t first_row, int64_t end_row) {
    const Adjacency graph = adjacency_;
    auto* const positions = hop.positions.data<int64_t>();
    const int64_t begin = hop.offsets[first_row];
    const int64_t end = hop.offsets[end_row];
    RankDrawer drawer;
    for (int64_t row = first_row; row < end_row; ++row) {
      const std::span ranks(positions + hop.offsets[row],
                            positions + hop.offsets[row + 1]);
      const auto [start, degree] = rows[row];
      if (!replaces && std::ssize(ranks) == degree) {
        Prefetch(graph.sources, start);
        CountFrom(start, ranks, end - hop.offsets[row]);
        continue;
      }
      const uint64_t key = SplitMix::At(key_, row);
      if (replaces) {
        for (int64_t i = 0; i < std::ssize(ranks); ++i)
          ranks[i] = DrawBelow(key, i, degree);
      } else {
        drawer.Draw(key, degree, ranks);
      }
      // The cache misses then overlap with drawing for the next rows.
      for (int64_t& rank : ranks) Prefetch(graph.sources, rank += start);
    }
    for (int64_t i = begin; i < end; ++i) {
      const int64_t source = graph.sources[positions[i]];
      if (source < 0 || source >= graph.num_nodes) {
        Fail("the graph has ", graph.num_nodes,
             " nodes, but an edge from node ", source);
      }
      hop.sources.Set(i, source);
    }
  });
  list_.Reserve(edges);
  list_.Renumber(hop.sources, edges);
  return hop;
}

SampledSubgraph SampleSubgraph(const Context& context, const TensorView& indptr,
                               const TensorView& indices,
                               const TensorView& nodes,
                               std::span<const int64_t> fanouts, uint64_t seed,
                               bool replace) {
  CheckFanouts(fanouts);
  const Adjacency adjacency{
      ViewInPlace(indptr, "indptr"), ViewInPlace(indices, "indices"),
      std::max<int64_t>(indptr.size() - 1, 0), indices.size()};
  NeighborSampler sampler(context, adjacency, nodes, seed, replace);
  std::vector<int64_t> nodes_added = {sampler.num_nodes()};
  std::vector<int64_t> edges_added;
  std::vector<Hop> hops;
  for (const int64_t fanout : fanouts) {
    const int64_t before = sampler.num_nodes();
    hops.push_back(sampler.Expand(before - nodes_added.back(), fanout));
    nodes_added.push_back(sampler.num_nodes() - before);
    edges_added.push_back(hops.back().num_edges());
  }

  const Shape edges = {std::reduce(edges_added.begin(), edges_added.end())};
  SampledSubgraph result{
      sampler.NodeIds(),           Array::Empty(edges, kInt64),
      Array::Empty(edges, kInt64), Array::Empty(edges, kInt64),
      std::move(nodes_added),      std::move(edges_added)};
  int64_t done = 0;
  int64_t node = 0;
  for (const Hop& hop : hops) {
    int64_t* const src = result.src.data<int64_t>() + done;
    for (int64_t i = 0; i < hop.num_edges(); ++i) src[i] = hop.sources[i];
    std::copy_n(hop.positions.data<int64_t>(), hop.num_edges(),
                result.positions.data<int64_t>() + done);
    int64_t* const dst = result.dst.data<int64_t>() + done;
    for (int64_t row = 0; row < hop.num_rows(); ++row)
      std::fill(dst + hop.offsets[row], dst + hop.offsets[row + 1], node++);
    done += hop.num_edges();
  }
  return result;
}

}  // namespace edgefold::internal
