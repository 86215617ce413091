#include "kernels/graph.h"

#include <vector>

#include "kernels/errors.h"
#include "kernels/topology/gpu_graphs.h"
#include "kernels/topology/indices.h"
#include "kernels/topology/padding.h"
#include "kernels/topology/topology.h"

namespace edgefold {
namespace {

using internal::Axis;
using internal::BuildCheckedOnGpu;
using internal::BuildOnGpu;
using internal::Concat;
using internal::CountIds;
using internal::EdgeMask;
using internal::Fail;
using internal::Gpu;
using internal::GpuEdges;
using internal::GpuGraphs;
using internal::GpuRuntime;
using internal::IndexArray;
using internal::IndexView;
using internal::PerAxis;
using internal::Topology;

PerAxis<int64_t> Counts(int64_t num_src, int64_t num_dst, int64_t num_edges) {
  for (const int64_t count : {num_src, num_dst}) {
    if (count < 0 || count > internal::kMostRows) {
      Fail("num_nodes must be from 0 to 2^56, but is ", count);
    }
  }
  return {{num_src, num_dst, num_edges, 0}};
}

Device CommonDevice(const TensorView& a, std::string_view first,
                    const TensorView& b, std::string_view second) {
  const Device device = internal::DeviceOf(a, first);
  if (const Device other = internal::DeviceOf(b, second); other != device) {
    Fail(first, " and ", second, " must be on one device, but are on ",
         device.name(), " and ", other.name());
  }
  return device;
}

IndexArray ImportIdsOn(const Context& context, const TensorView& ids,
                       std::string_view argument,
                       const PerAxis<int64_t>& counts, Axis axis,
                       const EdgeMask& mask = {}) {
  return internal::ImportMaskedIds(
      context, ids, mask, argument,
      {0, counts[axis], Concat("the number of ", internal::PluralName(axis))});
}

void CheckMask(const TensorView& mask, const TensorView& ids) {
  if (mask.dtype() != DTypeOf<bool>::kValue) {
    Fail<TypeError>("mask must hold booleans, but is ", mask.dtype().name(),
                    "; convert it to bool first");
  }
  if (mask.shape() != ids.shape()) {
    Fail("mask must have shape ", internal::ShapeString(ids.shape()),
         ", an entry for each edge, but has shape ",
         internal::ShapeString(mask.shape()));
  }
  CommonDevice(mask, "mask", ids, "the ids");
}

Graph BuildFromEdges(const Context& context, const TensorView& src,
                     const TensorView& dst,
                     const std::optional<TensorView>& given_mask,
                     int64_t num_src, int64_t num_dst) {
  const auto counts = Counts(num_src, num_dst, CountIds(src, "src"));
  if (CountIds(dst, "dst") != src.size()) {
    Fail("src and dst must have one length, but have ", src.size(), " and ",
         dst.size(), " entries");
  }
  const Device device = CommonDevice(src, "src", dst, "dst");
  if (given_mask) CheckMask(*given_mask, src);
  if (!device.is_cpu()) {
    const GpuEdges edges{.ends = {{{{src}, {dst}}}}, .mask = given_mask};
    if (auto built = BuildOnGpu(context, device, counts, edges))
      return Graph(*built);
  }
  // A copy, so that both ends of an edge see the same value.
  EdgeMask mask;
  if (given_mask) mask = internal::CopyToHost(*given_mask, context);
  const IndexArray src_ids =
      ImportIdsOn(context, src, "src", counts, Axis::kSrc, mask);
  const IndexArray dst_ids =
      ImportIdsOn(context, dst, "dst", counts, Axis::kDst, mask);
  return Graph(
      Topology(context, counts, src_ids.view(), dst_ids.view(), {}, device));
}

IndexArray ImportIndptr(const Context& context, const TensorView& indptr,
                        const PerAxis<int64_t>& counts, Axis axis) {
  const int64_t rows = counts[axis];
  const int64_t edges = counts[Axis::kEdge];
  if (CountIds(indptr, "indptr") != rows + 1) {
    Fail("indptr must have ", rows + 1, " entries, one more than the ", rows,
         " ", internal::PluralName(axis), ", but has ", indptr.size());
  }
  IndexArray offsets = internal::ImportIds(
      context, indptr, "indptr",
      {0, edges + 1, "one more than the length of indices"});
  if (offsets[0] != 0 || offsets[rows] != edges) {
    Fail("indptr must run from 0 to ", edges,
         ", the length of indices, but runs from ", offsets[0], " to ",
         offsets[rows]);
  }
  for (int64_t row = 0; row < rows; ++row) {
    if (offsets[row] > offsets[row + 1]) {
      Fail("indptr must not decrease, but indptr[", row, "] is ", offsets[row],
           " and indptr[", row + 1, "] is ", offsets[row + 1]);
    }
  }
  return offsets;
}

IndexArray ImportEdgeIds(const Context& context, const TensorView& edge_ids,
                         const PerAxis<int64_t>& counts) {
  const int64_t edges = counts[Axis::kEdge];
  if (CountIds(edge_ids, "edge_ids") != edges) {
    Fail("edge_ids must have ", edges, " entries, as indices has, but has ",
         edge_ids.size());
  }
  IndexArray ids =
      ImportIdsOn(context, edge_ids, "edge_ids", counts, Axis::kEdge);
  std::vector<bool> seen(edges);
  for (int64_t i = 0; i < edges; ++i) {
    if (seen[ids[i]]) {
      Fail("edge_ids must be a permutation, but repeats ", ids[i]);
    }
    seen[ids[i]] = true;
  }
  return ids;
}

template <class Id>
Array Int64Array(const Context& context, int64_t size, const Id& id) {
  Array array = Array::Empty({size}, kInt64);
  context.ParallelRanges(size, internal::kIdsPerTask,
                         [&](int64_t begin, int64_t end) {
                           for (int64_t i = begin; i < end; ++i) {
                             array.data<int64_t>()[i] = id(i);
                           }
                         });
  return array;
}

Array Ends(const Context& context, const Topology& topology, Axis axis) {
  const int64_t edges = topology.Count(Axis::kEdge);
  if (!topology.device().is_cpu()) {
    Array ends = Array::Empty({edges}, kInt64, topology.device(), context);
    Gpu<GpuGraphs>().write_ids_by_edge(context, topology, axis, ends);
    return ends;
  }
  const IndexArray ids = topology.IdsByEdge(context, axis);
  return Int64Array(context, edges, [&](int64_t i) { return ids[i]; });
}

Array Degrees(const Context& context, const Topology& topology, Axis axis) {
  if (!topology.device().is_cpu()) {
    Array degrees = Array::Empty({topology.Count(axis)}, kInt64,
                                 topology.device(), context);
    Gpu<GpuGraphs>().write_degrees(context, topology, axis, degrees);
    return degrees;
  }
  // Grouping by kEdge returns the existing CSR, so this builds no new one.
  const internal::Csr& csr = topology.GroupedBy(context, Axis::kEdge);
  const IndexView ids = topology.Ids(context, csr, axis);
  Array degrees = Int64Array(context, topology.Count(axis),
                             [](int64_t /*node*/) { return 0; });
  for (int64_t i = 0; i < csr.num_edges(); ++i) {
    ++degrees.data<int64_t>()[ids[i]];
  }
  return degrees;
}

std::pair<Graph, Array> SortEdgesOnGpu(const Context& context,
                                       const Topology& topology) {
  const int64_t edges = topology.Count(Axis::kEdge);
  const auto by_position = [&](Axis axis) {
    int32_t* ids = topology.gpu_image().Ids(topology.Stored(Axis::kDst),
                                            topology.Stored(axis));
    return Array(TensorView(ids, {edges}).On(topology.device()), nullptr);
  };
  // This comes first, so that it too has ended when the build has.
  Array old_ids = Array::Empty({edges}, kInt64, topology.device(), context);
  Gpu<GpuRuntime>().copy(context, by_position(Axis::kEdge), old_ids);
  std::vector<Array> maps;
  GpuEdges sorted{.is_sorted = true};
  for (const Axis axis : {Axis::kSrc, Axis::kDst}) {
    // The image holds 0 for the ends of padding, and a new graph needs -1.
    sorted.ends[axis] =
        internal::MayHavePadding(topology)
            ? GpuEdges::End{by_position(Axis::kEdge),
                            maps.emplace_back(
                                topology.IdsByEdgeOnGpu(context, axis))}
            : GpuEdges::End{by_position(axis)};
  }
  const auto counts =
      Counts(topology.Count(Axis::kSrc), topology.Count(Axis::kDst), edges);
  return {Graph(Topology(
              BuildCheckedOnGpu(context, topology.device(), counts, sorted))),
          old_ids};
}

// `counts` are those of the graph with its loops.
Graph AddSelfLoopsOnGpu(const Context& context, const Topology& topology,
                        const PerAxis<int64_t>& counts) {
  const Array src = topology.IdsByEdgeOnGpu(context, Axis::kSrc);
  const Array dst = topology.IdsByEdgeOnGpu(context, Axis::kDst);
  return Graph(Topology(BuildCheckedOnGpu(
      context, topology.device(), counts,
      {.ends = {{{{src}, {dst}}}}, .loops = counts[Axis::kDst]})));
}

}  // namespace

Graph::Graph(const Topology& topology)
    : topology_(std::make_shared<Topology>(topology)) {}

Graph Graph::FromEdges(const TensorView& src, const TensorView& dst,
                       int64_t num_src, int64_t num_dst,
                       const Context& context) {
  return BuildFromEdges(context, src, dst, std::nullopt, num_src, num_dst);
}

Graph Graph::FromMaskedEdges(const TensorView& src, const TensorView& dst,
                             const TensorView& mask, int64_t num_src,
                             int64_t num_dst, const Context& context) {
  return BuildFromEdges(context, src, dst, mask, num_src, num_dst);
}

Graph Graph::FromEdgeIndex(const TensorView& edge_index, int64_t num_src,
                           int64_t num_dst,
                           const std::optional<TensorView>& mask,
                           const Context& context) {
  if (edge_index.ndim() != 2 || edge_index.shape()[0] != 2) {
    Fail("edge_index must have shape (2, edges), but has shape ",
         internal::ShapeString(edge_index.shape()));
  }
  const DType dtype = edge_index.dtype();
  const Shape& strides = edge_index.strides();
  const auto row = [&](int64_t i) {
    // An empty array may have a null pointer, and any strides.
    const int64_t offset = edge_index.size() == 0 ? 0 : i * strides[0];
    return TensorView(edge_index.data() + offset * dtype.size(), dtype,
                      {edge_index.shape()[1]}, {strides[1]}, /*read_only=*/true)
        .On(internal::DeviceOf(edge_index, "edge_index"));
  };
  CountIds(row(0), "edge_index");  // Throws unless it holds integers.
  return BuildFromEdges(context, row(0), row(1), mask, num_src, num_dst);
}

Graph Graph::FromCsr(const TensorView& indptr, const TensorView& indices,
                     int64_t num_src, int64_t num_dst, Target rows,
                     const std::optional<TensorView>& edge_ids,
                     const Context& context) {
  if (rows != Target::kSrc && rows != Target::kDst) {
    Fail("rows must be 'src' or 'dst', but is 'edge'");
  }
  const Axis row_axis = rows == Target::kSrc ? Axis::kSrc : Axis::kDst;
  const Axis column_axis = rows == Target::kSrc ? Axis::kDst : Axis::kSrc;
  const auto counts = Counts(num_src, num_dst, CountIds(indices, "indices"));
  const Device device = CommonDevice(indptr, "indptr", indices, "indices");
  if (!device.is_cpu() && CountIds(indptr, "indptr") == counts[row_axis] + 1 &&
      (!edge_ids || (CountIds(*edge_ids, "edge_ids") == indices.size() &&
                     internal::IsReadableOn(device, *edge_ids)))) {
    GpuEdges given{.runs = {{row_axis, indptr, /*are_lengths=*/false}},
                   .edge_ids = edge_ids};
    given.ends[column_axis].ids = indices;
    if (auto built = BuildOnGpu(context, device, counts, given))
      return Graph(*built);
  }
  const IndexArray offsets = ImportIndptr(context, indptr, counts, row_axis);
  const IndexArray columns =
      ImportIdsOn(context, indices, "indices", counts, column_axis);
  const IndexArray edges =
      edge_ids ? ImportEdgeIds(context, *edge_ids, counts) : IndexArray();

  PerAxis<IndexArray> ids;
  for (const Axis axis : {row_axis, column_axis}) {
    ids[axis] = IndexArray(counts[Axis::kEdge], counts[axis]);
  }
  for (int64_t row = 0; row < counts[row_axis]; ++row) {
    for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      ids[row_axis].Set(edges[i], row);
      ids[column_axis].Set(edges[i], columns[i]);
    }
  }
  return Graph(Topology(context, counts, ids[Axis::kSrc].view(),
                        ids[Axis::kDst].view(), {}, device));
}

int64_t Graph::num_src() const { return topology_->Count(Axis::kSrc); }
int64_t Graph::num_dst() const { return topology_->Count(Axis::kDst); }
int64_t Graph::num_edges() const { return topology_->Count(Axis::kEdge); }

int64_t Graph::num_nodes() const {
  if (num_src() != num_dst()) {
    Fail("a bipartite graph has no num_nodes, and this one has ", num_src(),
         " sources and ", num_dst(), " destinations; use num_src or num_dst");
  }
  return num_dst();
}

Device Graph::device() const { return topology_->device(); }

Graph Graph::To(Device device, const Context& context) const {
  if (device == this->device()) return *this;
  // The context's stream belongs to one GPU, so the other uses its default.
  const bool between_gpus = !device.is_cpu() && !this->device().is_cpu();
  const IndexArray src = topology_->IdsByEdge(context, Axis::kSrc);
  const IndexArray dst = topology_->IdsByEdge(context, Axis::kDst);
  return Graph(Topology(between_gpus ? context.WithStream(nullptr) : context,
                        Counts(num_src(), num_dst(), num_edges()), src.view(),
                        dst.view(), {}, device));
}

std::pair<Array, Array> Graph::Edges(const Context& context) const {
  return {Ends(context, *topology_, Axis::kSrc),
          Ends(context, *topology_, Axis::kDst)};
}

Array Graph::InDegrees(const Context& context) const {
  return Degrees(context, *topology_, Axis::kDst);
}

Array Graph::OutDegrees(const Context& context) const {
  return Degrees(context, *topology_, Axis::kSrc);
}

Graph Graph::Reverse() const { return Graph(topology_->Reversed()); }

std::pair<Graph, Array> Graph::SortEdges(const Context& context) const {
  if (!device().is_cpu()) return SortEdgesOnGpu(context, *topology_);
  const internal::Csr& csr = topology_->GroupedBy(context, Axis::kDst);
  const auto ids = [&](Axis axis) {
    return topology_->Ids(context, csr, axis);
  };
  const auto counts = Counts(num_src(), num_dst(), num_edges());
  const int64_t real = csr.num_edges();
  const Array old_ids = Int64Array(context, num_edges(),
                                   [real, edges = ids(Axis::kEdge)](int64_t i) {
                                     return i < real ? edges[i] : 0;
                                   });
  const EdgeMask mask = internal::MaskOf(context, *topology_);
  if (!mask) {
    return {Graph(Topology(context, counts, ids(Axis::kSrc), ids(Axis::kDst))),
            old_ids};
  }
  // A CSR does not list padding, so it is appended here.
  int64_t* next = old_ids.data<int64_t>() + real;
  for (int64_t edge = 0; edge < mask->size(); ++edge) {
    if (!mask->data<bool>()[edge]) *next++ = edge;
  }
  const auto ends = [&](Axis axis) {
    return internal::Tabulate(
        context, num_edges(), counts[axis],
        [real, own = ids(axis)](int64_t i) { return i < real ? own[i] : -1; });
  };
  const IndexArray src = ends(Axis::kSrc);
  const IndexArray dst = ends(Axis::kDst);
  return {Graph(Topology(context, counts, src.view(), dst.view())), old_ids};
}

Graph Graph::AddSelfLoops(const Context& context) const {
  if (num_src() != num_dst()) {
    Fail("a bipartite graph cannot have self-loops, and this one has ",
         num_src(), " sources and ", num_dst(), " destinations");
  }
  const int64_t nodes = num_dst();
  const int64_t edges = num_edges();
  const auto counts = Counts(nodes, nodes, edges + nodes);
  if (!device().is_cpu()) return AddSelfLoopsOnGpu(context, *topology_, counts);
  const auto ends = [&](Axis axis) {
    const IndexArray old = topology_->IdsByEdge(context, axis);
    return internal::Tabulate(context, edges + nodes, nodes,
                              [edges, ids = old.view()](int64_t i) {
                                return i < edges ? ids[i] : i - edges;
                              });
  };
  const IndexArray src = ends(Axis::kSrc);
  const IndexArray dst = ends(Axis::kDst);
  return Graph(Topology(context, counts, src.view(), dst.view()));
}

}  // namespace edgefold
