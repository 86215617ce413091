#include "kernels/mpi/owners.h"

#include <metis.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <limits>
#include <mutex>
#include <numeric>
#include <stdexcept>

#include "kernels/errors.h"
#include "kernels/mpi/reduction.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {
namespace {

// What METIS takes: undirected, with no self-loops, and with parallel edges
// merged into a weight. A node's weights are 1 and its in-degree.
struct MetisGraph {
  std::vector<idx_t> offsets{0};
  std::vector<idx_t> neighbours;
  std::vector<idx_t> edge_weights;
  std::vector<idx_t> node_weights;
};

MetisGraph Symmetrise(const Graph& graph, int parts, const Context& context) {
  const Topology& topology = graph.topology();
  const Csr& in = topology.GroupedBy(context, Axis::kDst);
  const Csr& out = topology.GroupedBy(context, Axis::kSrc);
  const IndexView sources = topology.Ids(context, in, Axis::kSrc);
  const IndexView destinations = topology.Ids(context, out, Axis::kDst);
  // A hub heavier than a whole part would leave METIS no balance to find.
  const int64_t heaviest = std::max<int64_t>(in.num_edges() / parts, 1);
  MetisGraph metis;
  std::vector<int64_t> ends;
  for (int64_t node = 0; node < graph.num_dst(); ++node) {
    ends.clear();
    for (int64_t i = in.offsets()[node]; i < in.offsets()[node + 1]; ++i) {
      ends.push_back(sources[i]);
    }
    for (int64_t i = out.offsets()[node]; i < out.offsets()[node + 1]; ++i) {
      ends.push_back(destinations[i]);
    }
    std::erase(ends, node);
    std::ranges::sort(ends);
    for (size_t i = 0; i < ends.size(); ++i) {
      if (i > 0 && ends[i] == ends[i - 1]) {
        ++metis.edge_weights.back();
      } else {
        metis.neighbours.push_back(static_cast<idx_t>(ends[i]));
        metis.edge_weights.push_back(1);
      }
    }
    metis.offsets.push_back(static_cast<idx_t>(metis.neighbours.size()));
    metis.node_weights.push_back(1);
    metis.node_weights.push_back(
        static_cast<idx_t>(std::min(in.Degree(node), heaviest)));
  }
  return metis;
}

std::vector<int32_t> RunMetis(MetisGraph& graph, idx_t parts) {
  auto nodes = static_cast<idx_t>(graph.offsets.size() - 1);
  idx_t constraints = 2;
  idx_t cut = 0;
  std::vector<idx_t> owners(nodes);
  // METIS uses rand(), so calls take turns. It also traps two signals and
  // restores their handlers without the flags, so they are restored here too.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  struct sigaction on_abort = {};
  struct sigaction on_terminate = {};
  sigaction(SIGABRT, nullptr, &on_abort);
  sigaction(SIGTERM, nullptr, &on_terminate);
  const int status = METIS_PartGraphKway(
      &nodes, &constraints, graph.offsets.data(), graph.neighbours.data(),
      graph.node_weights.data(), nullptr, graph.edge_weights.data(), &parts,
      nullptr, nullptr, nullptr, &cut, owners.data());
  sigaction(SIGABRT, &on_abort, nullptr);
  sigaction(SIGTERM, &on_terminate, nullptr);
  if (status != METIS_OK) {
    Fail<std::runtime_error>(
        "METIS ", status == METIS_ERROR_MEMORY ? "ran out of memory" : "failed",
        "; partition the graph from its edges instead");
  }
  return {owners.begin(), owners.end()};
}

}  // namespace

std::vector<int32_t> MetisOwners(const Graph& graph, int parts,
                                 const Context& context) {
  const int64_t nodes = graph.num_dst();
  // METIS fails on a graph with no edges, or with hardly a node for each part.
  if (parts > 1 && nodes >= int64_t{2} * parts) {
    constexpr int64_t kMost = std::numeric_limits<idx_t>::max() / 2;
    if (nodes > kMost || graph.num_edges() > kMost) {
      Fail("METIS takes at most ", kMost,
           " nodes and edges, but the graph has ", nodes, " and ",
           graph.num_edges(), "; partition it from its edges instead");
    }
    MetisGraph metis = Symmetrise(graph, parts, context);
    if (!metis.neighbours.empty()) return RunMetis(metis, parts);
  }
  std::vector<int32_t> owners(nodes);
  for (int64_t node = 0; node < nodes; ++node) {
    owners[node] = static_cast<int32_t>(node * parts / nodes);
  }
  return owners;
}

std::vector<int64_t> BalancedRanges(const Collective& collective, IndexView dst,
                                    int64_t num_edges, int64_t num_nodes) {
  // Counting edges by blocks of node ids avoids an array as long as the graph.
  constexpr int64_t kBlocksPerRank = 1024;
  const int ranks = collective.size();
  const int64_t block = num_nodes / (kBlocksPerRank * ranks) + 1;
  std::vector<int64_t> counts((num_nodes + block - 1) / block);
  for (int64_t i = 0; i < num_edges; ++i) ++counts[dst[i] / block];
  auto* bytes = reinterpret_cast<std::byte*>(counts.data());
  ReduceOverRanks(collective, Reducer::kSum, kInt64, std::ssize(counts), bytes,
                  bytes);

  const auto fraction = [](int64_t part, int64_t whole) {
    return whole == 0 ? 0
                      : static_cast<double>(part) / static_cast<double>(whole);
  };
  const int64_t all_edges = std::reduce(counts.begin(), counts.end());
  const double total = all_edges == 0 ? 1 : 2;
  std::vector<int64_t> bounds{0};
  double before = 0;
  for (int64_t i = 0; i < std::ssize(counts); ++i) {
    const double cost =
        fraction(std::min(block, num_nodes - i * block), num_nodes) +
        fraction(counts[i], all_edges);
    // A block goes to the rank whose range of cost holds the block's midpoint.
    const int64_t owner = std::min<int64_t>(
        static_cast<int64_t>((before + cost / 2) / total * ranks), ranks - 1);
    bounds.resize(owner + 1, i * block);
    before += cost;
  }
  bounds.resize(ranks + 1, num_nodes);
  return bounds;
}

}  // namespace edgefold::internal
