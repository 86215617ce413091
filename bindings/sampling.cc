#include "kernels/sampling.h"

#include <pybind11/stl.h>

#include <cstdint>
#include <tuple>
#include <vector>

#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/module.h"
#include "kernels/topology/neighbor_sampler.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;

auto SampleBlocks(const Graph& graph, const Array& nodes,
                  const std::vector<int64_t>& fanouts, uint64_t seed,
                  bool replace) {
  const ReleasedGil unlocked(/*interruptible=*/true);
  std::vector<std::tuple<Graph, Array, Array, Array>> blocks;
  blocks.reserve(fanouts.size());
  for (const auto& [block, src_ids, dst_ids, edge_ids] :
       SampleNeighbors(graph, nodes, fanouts, seed,
                       replace ? Replacement::kWith : Replacement::kWithout)) {
    blocks.emplace_back(block, src_ids, dst_ids, edge_ids);
  }
  return blocks;
}

auto SampleSubgraph(const Array& indptr, const Array& indices,
                    const Array& nodes, const std::vector<int64_t>& fanouts,
                    uint64_t seed, bool replace) {
  const ReleasedGil unlocked(/*interruptible=*/true);
  const auto [node_ids, src, dst, positions, nodes_added, edges_added] =
      internal::SampleSubgraph(Context(), indptr, indices, nodes, fanouts, seed,
                               replace);
  return std::tuple(std::vector{node_ids, src, dst, positions}, nodes_added,
                    edges_added);
}

}  // namespace

void BindSampling(py::module_& module) {
  module.def("sample_blocks", &SampleBlocks);
  module.def("sample_subgraph", &SampleSubgraph);
}

}  // namespace edgefold::bindings
