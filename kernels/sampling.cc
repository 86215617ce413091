#include "kernels/sampling.h"

#include <algorithm>
#include <utility>

#include "kernels/errors.h"
#include "kernels/topology/neighbor_sampler.h"
#include "kernels/topology/row_sorter.h"
#include "kernels/topology/topology.h"

namespace edgefold {
namespace {

using internal::Axis;
using internal::Buffer;
using internal::Fail;
using internal::GraphImage;
using internal::Hop;
using internal::IndexArray;
using internal::IndexView;

// Writes the CSR in place, with the edges numbered in its order. The hop's
// positions turn into the ids that `edges` has there, in that order too.
Graph BuildBlock(const Context& context, const Hop& hop, int64_t num_src,
                 IndexView edges) {
  GraphImage image(internal::PerAxis<int64_t>{
      {num_src, hop.num_rows(), hop.num_edges(), 0}});
  std::ranges::copy(hop.offsets, image.offsets());
  image.set_sorted(true);
  IndexArray sources = image.Ids(Axis::kSrc);
  IndexArray order = image.Ids(Axis::kEdge);
  hop.ForRowRuns(context, [&](int64_t first_row, int64_t end_row) {
    const int64_t begin = hop.offsets[first_row];
    const int64_t end = hop.offsets[end_row];
    auto* const ids = hop.positions.data<int64_t>();
    const Buffer<int64_t> unsorted = internal::Allocate<int64_t>(end - begin);
    const IndexView numbers = hop.sources.view();
    for (int64_t i = begin; i < end; ++i) {
      sources.Set(i, numbers[i]);
      order.Set(i, i);
      unsorted[i - begin] = edges[ids[i]];
    }
    internal::RowSorter(sources, order, num_src)
        .Sort({&hop.offsets[first_row], &hop.offsets[end_row] + 1});
    for (int64_t i = begin; i < end; ++i) {
      ids[i] = unsorted[order[i] - begin];
      order.Set(i, i);
    }
  });
  return Graph(internal::Topology(std::move(image)));
}

}  // namespace

std::vector<SampledBlock> SampleNeighbors(const Graph& graph,
                                          const TensorView& nodes,
                                          const std::vector<int64_t>& fanouts,
                                          uint64_t seed,
                                          Replacement replacement,
                                          const Context& context) {
  if (graph.num_src() != graph.num_dst()) {
    Fail("a bipartite graph cannot be sampled, and this one has ",
         graph.num_src(), " sources and ", graph.num_dst(), " destinations");
  }
  if (!graph.device().is_cpu()) {
    Fail("only a graph on the cpu can be sampled, but this is on ",
         graph.device().name(),
         "; sample a copy on the cpu, and move the blocks");
  }
  internal::CheckFanouts(fanouts);
  const internal::Topology& topology = graph.topology();
  const internal::Csr& csr = topology.GroupedBy(context, Axis::kDst);
  internal::NeighborSampler sampler(context,
                                    {{.wide = csr.offsets()},
                                     topology.Ids(context, csr, Axis::kSrc),
                                     csr.num_rows(),
                                     csr.num_edges()},
                                    nodes, seed,
                                    replacement == Replacement::kWith);
  if (const auto repeated = sampler.repeated_node())
    Fail("nodes must have no repeats, but has ", *repeated, " more than once");

  std::vector<SampledBlock> blocks;
  blocks.reserve(fanouts.size());
  Array dst_ids = sampler.NodeIds();
  for (auto fanout = fanouts.rbegin(); fanout != fanouts.rend(); ++fanout) {
    const Hop hop = sampler.Expand(0, *fanout);
    Array src_ids = sampler.NodeIds();
    Graph block = BuildBlock(context, hop, src_ids.size(),
                             topology.Ids(context, csr, Axis::kEdge));
    blocks.push_back({std::move(block), src_ids, dst_ids, hop.positions});
    dst_ids = std::move(src_ids);
  }
  std::ranges::reverse(blocks);
  return blocks;
}

}  // namespace edgefold
