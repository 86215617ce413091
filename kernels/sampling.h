// Neighbour sampling, for training on minibatches. On the edges 0 -> 3, 1 -> 3,
// 2 -> 3 and 0 -> 1, this draws two neighbours of node 3, and all of theirs:
//
//   std::vector<int> nodes = {3};
//   std::vector<SampledBlock> blocks = SampleNeighbors(graph, nodes, {-1, 2},
//   seed);
//
// blocks[1] then has dst_ids {3} and src_ids such as {3, 1, 2}. Those are the
// dst_ids of blocks[0], whose src_ids are {3, 1, 2, 0}.

#ifndef EDGEFOLD_KERNELS_SAMPLING_H_
#define EDGEFOLD_KERNELS_SAMPLING_H_

#include <cstdint>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/tensor.h"

namespace edgefold {

// The bipartite graph of one layer. The int64 arrays give the id that each of
// its sources, destinations and edges has in the whole graph.
struct SampledBlock {
  Graph graph;
  Array src_ids;  // They have no repeats, and start with dst_ids.
  Array dst_ids;
  Array edge_ids;
};

enum class Replacement : uint8_t { kWithout, kWith };

// Returns a block for each fanout. Both start with the input layer's, so the
// last block's destinations are `nodes`, which must have no repeats.
//
// Each destination gets `fanout` of its incoming edges, uniformly. It gets all
// of them if the fanout is -1 or, without replacement, if it has no more. The
// graph must be on the CPU, and must not be bipartite.
std::vector<SampledBlock> SampleNeighbors(
    const Graph& graph, const TensorView& nodes,
    const std::vector<int64_t>& fanouts, uint64_t seed,
    Replacement replacement = Replacement::kWithout,
    const Context& context = {});

}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_SAMPLING_H_
