#include "kernels/topology/derived_graphs.h"

#include <limits>

#include "kernels/errors.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/gpu_graphs.h"
#include "kernels/topology/indices.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {
namespace {

// Says what `count` lengths that do not add up to `rows` may be instead.
const char* LikelyMixUp(const IndexArray& lengths, int64_t count,
                        int64_t rows) {
  bool are_offsets = count > 1 && lengths[0] == 0 && lengths[count - 1] == rows;
  for (int64_t i = 1; are_offsets && i < count; ++i)
    are_offsets = lengths[i - 1] <= lengths[i];
  if (are_offsets) {
    return "; if these are offsets, such as PyG's ptr, pass their differences, "
           "which are the segments' lengths";
  }
  if (count != rows) return "";
  return "; if these are segment ids, one for each row, pass bincount(ids), "
         "which gives the segments' lengths, with the rows sorted by id";
}

IndexArray ImportLengths(const Context& context, const TensorView& seglen,
                         int64_t rows, const SegmentNames& names) {
  using Limits = std::numeric_limits<int64_t>;
  IndexArray lengths =
      ImportIds(context, seglen, names.lengths,
                {Limits::min(), Limits::max(), "the largest int64"});
  int64_t total = 0;
  bool overflowed = false;
  for (int64_t i = 0; i < seglen.size(); ++i) {
    if (lengths[i] < 0) {
      Fail(names.lengths, " must not be negative, but ", names.lengths, "[", i,
           "] is ", lengths[i]);
    }
    overflowed |= lengths[i] > Limits::max() - total;
    total = overflowed ? Limits::max() : total + lengths[i];
  }
  if (total != rows) {
    Fail(names.lengths, " must add up to ", rows, ", the number of rows of ",
         names.data, ", but adds up to ", overflowed ? "more than " : "", total,
         LikelyMixUp(lengths, seglen.size(), rows));
  }
  return lengths;
}

}  // namespace

Graph SegmentGraph(const Context& context, const TensorView& seglen,
                   int64_t rows, Device device, const SegmentNames& names) {
  const int64_t segments = CountIds(seglen, names.lengths);
  const PerAxis<int64_t> counts{{1, segments, rows, 0}};
  if (!device.is_cpu() && IsReadableOn(device, seglen)) {
    const GpuEdges edges{.runs = {{Axis::kDst, seglen, /*are_lengths=*/true}},
                         .is_sorted = true};
    if (auto built = BuildOnGpu(context, device, counts, edges))
      return Graph(*built);
  }
  const IndexArray lengths = ImportLengths(context, seglen, rows, names);
  const IndexArray src =
      Tabulate(context, rows, 1, [](int64_t /*row*/) { return 0; });
  IndexArray dst(rows, segments);
  int64_t row = 0;
  for (int64_t segment = 0; segment < segments; ++segment) {
    for (int64_t i = 0; i < lengths[segment]; ++i) dst.Set(row++, segment);
  }
  return Graph(Topology(context, counts, src.view(), dst.view(), {}, device));
}

Graph EdgeSubgraph(const Context& context, const Graph& graph,
                   const TensorView& eids) {
  const Topology& whole = graph.topology();
  const Device device = graph.device();
  const PerAxis<int64_t> counts{
      {graph.num_src(), graph.num_dst(), CountIds(eids, "eids"), 0}};
  if (!device.is_cpu() && IsReadableOn(device, eids)) {
    const Array src = whole.IdsByEdgeOnGpu(context, Axis::kSrc);
    const Array dst = whole.IdsByEdgeOnGpu(context, Axis::kDst);
    const GpuEdges edges{.ends = {{{{eids, src}, {eids, dst}}}}};
    if (auto built = BuildOnGpu(context, device, counts, edges))
      return Graph(*built);
  }
  const IndexArray edges = ImportIds(
      context, eids, "eids", {0, graph.num_edges(), "the number of edges"});
  const auto ends = [&](Axis axis) {
    const IndexArray ids = whole.IdsByEdge(context, axis);
    return Tabulate(context, eids.size(), whole.Count(axis),
                    [&](int64_t i) { return ids[edges[i]]; });
  };
  const IndexArray src = ends(Axis::kSrc);
  const IndexArray dst = ends(Axis::kDst);
  return Graph(Topology(context, counts, src.view(), dst.view(), {}, device));
}

}  // namespace edgefold::internal
