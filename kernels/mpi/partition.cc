#include "kernels/mpi/partition.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "kernels/errors.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/halo.h"
#include "kernels/mpi/local_part.h"
#include "kernels/mpi/owners.h"
#include "kernels/mpi/transfers.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/indices.h"
#include "kernels/topology/topology.h"

namespace edgefold::mpi {
namespace {

using internal::ByRank;
using internal::CheckBeforeCollective;
using internal::Collective;
using internal::Concat;
using internal::Fail;
using internal::IndexArray;
using internal::OwnEdges;
using internal::SourceOrder;

// Detects ranks that were given different graphs of the same size.
uint64_t Checksum(const IndexArray& src, const IndexArray& dst, int64_t count) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  uint64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    sum = ((sum ^ (sum >> 29)) * kOdd + src[i]) * kOdd + dst[i];
  }
  return sum;
}

// Numbers the nodes by owner, and keeps the edges that end at this rank's. No
// rank gets padding.
OwnEdges SelectEdges(const Communicator& comm,
                     const std::vector<int32_t>& owners, const IndexArray& src,
                     const IndexArray& dst, int64_t count) {
  OwnEdges edges;
  edges.bounds.resize(comm.size() + 1);
  for (const int32_t owner : owners) ++edges.bounds[owner + 1];
  std::partial_sum(edges.bounds.begin(), edges.bounds.end(),
                   edges.bounds.begin());
  std::vector<int64_t> next = edges.bounds;
  std::vector<int64_t> numbers(owners.size());
  edges.original_ids.resize(owners.size());
  for (int64_t node = 0; node < std::ssize(owners); ++node) {
    numbers[node] = next[owners[node]]++;
    edges.original_ids[numbers[node]] = node;
  }
  const int rank = comm.rank();
  for (int64_t edge = 0; edge < count; ++edge) {
    if (dst[edge] < 0 || owners[dst[edge]] != rank) continue;
    edges.src.push_back(numbers[src[edge]]);
    edges.dst.push_back(numbers[dst[edge]]);
    edges.edge_ids.push_back(edge);
  }
  edges.edge_ids.shrink_to_fit();
  return edges;
}

// Sends each edge to the owner of its destination. Sources, destinations and
// ids go one after another, to save memory.
OwnEdges RouteEdges(const Collective& collective, const IndexArray& src,
                    const IndexArray& dst, int64_t count, int64_t num_nodes) {
  OwnEdges edges;
  edges.bounds = BalancedRanges(collective, dst.view(), count, num_nodes);
  const auto owner = [&](int64_t edge) {
    return std::ranges::upper_bound(edges.bounds, dst[edge]) -
           edges.bounds.begin() - 1;
  };
  ByRank outgoing{std::vector<int64_t>(collective.size() + 1),
                  std::vector<int64_t>(count)};
  for (int64_t i = 0; i < count; ++i) ++outgoing.offsets[owner(i) + 1];
  std::partial_sum(outgoing.offsets.begin(), outgoing.offsets.end(),
                   outgoing.offsets.begin());
  const auto route = [&](const auto& value) {
    std::vector<int64_t> next = outgoing.offsets;
    for (int64_t i = 0; i < count; ++i) {
      outgoing.values[next[owner(i)]++] = value(i);
    }
    return AllToAll(collective, outgoing).values;
  };
  const std::vector<int64_t> counts = collective.AllGather(count);
  const int64_t first =
      std::reduce(counts.begin(), counts.begin() + collective.rank());
  edges.src = route([&](int64_t i) { return src[i]; });
  edges.dst = route([&](int64_t i) { return dst[i]; });
  edges.edge_ids = route([&](int64_t i) { return first + i; });
  return edges;
}

IndexArray ImportEnds(const TensorView& ids, std::string_view argument,
                      int64_t num_nodes, const Context& context) {
  return internal::ImportIds(context, ids, argument,
                             {0, num_nodes, "the number of nodes"});
}

}  // namespace

Partition::Partition(internal::LocalPart part)
    : part_(std::make_shared<internal::LocalPart>(std::move(part))) {}

Partition Partition::FromGraph(const Communicator& comm, const Graph& graph,
                               const Context& context) {
  return FromGraph(SourceOrder::kOwnFirst, comm, graph, context);
}

Partition Partition::FromEdges(const Communicator& comm, const TensorView& src,
                               const TensorView& dst, int64_t num_nodes,
                               const Context& context) {
  return FromEdges(SourceOrder::kOwnFirst, comm, src, dst, num_nodes, context);
}

Partition Partition::FromGraph(SourceOrder order, const Communicator& comm,
                               const Graph& graph, const Context& context) {
  const int64_t count = graph.num_edges();
  IndexArray src;
  IndexArray dst;
  const std::string description = CheckBeforeCollective(comm, [&] {
    if (graph.num_src() != graph.num_dst()) {
      Fail("a bipartite graph cannot be partitioned, and this one has ",
           graph.num_src(), " sources and ", graph.num_dst(), " destinations");
    }
    src = graph.topology().IdsByEdge(context, internal::Axis::kSrc);
    dst = graph.topology().IdsByEdge(context, internal::Axis::kDst);
    return Concat("partition of a graph of ", graph.num_dst(), " nodes and ",
                  count, " edges with checksum ", Checksum(src, dst, count));
  });
  {
    const Collective same_graph(comm, description);
  }

  // One rank decides, since METIS may differ from machine to machine.
  std::vector<int32_t> owners = CheckBeforeCollective(comm, [&] {
    return comm.rank() == 0 ? internal::MetisOwners(graph.To(Device(), context),
                                                    comm.size(), context)
                            : std::vector<int32_t>(graph.num_dst());
  });
  const Collective collective(comm, description);
  internal::Transfers transfers(collective.channel());
  transfers.Broadcast(0, owners.data(), graph.num_dst() * kInt32.size());
  transfers.Wait();
  return Partition(BuildLocalPart(comm, collective,
                                  SelectEdges(comm, owners, src, dst, count),
                                  order, context))
      .To(graph.device(), context);
}

Partition Partition::FromEdges(SourceOrder order, const Communicator& comm,
                               const TensorView& src, const TensorView& dst,
                               int64_t num_nodes, const Context& context) {
  auto [sources, destinations] = CheckBeforeCollective(comm, [&] {
    if (num_nodes < 0 || num_nodes > internal::kMostRows) {
      Fail("num_nodes must be from 0 to 2^56, but is ", num_nodes);
    }
    std::pair ends(ImportEnds(src, "src", num_nodes, context),
                   ImportEnds(dst, "dst", num_nodes, context));
    if (src.size() != dst.size()) {
      Fail("src and dst must have equal lengths, but have ", src.size(),
           " and ", dst.size());
    }
    return ends;
  });
  const Collective collective(
      comm, Concat("partition of the edges among ", num_nodes, " nodes"));
  OwnEdges edges =
      RouteEdges(collective, sources, destinations, src.size(), num_nodes);
  sources = {};
  destinations = {};
  return Partition(
             BuildLocalPart(comm, collective, std::move(edges), order, context))
      .To(internal::DeviceOf(dst), context);
}

Partition Partition::To(Device device, const Context& context) const {
  if (device == local_graph().device()) return *this;
  internal::LocalPart moved = *part_;
  moved.graph = local_graph().To(device, context);
  return Partition(std::move(moved));
}

const Graph& Partition::local_graph() const { return part_->graph; }
const Array& Partition::node_ids() const { return part_->node_ids; }
const Array& Partition::edge_ids() const { return part_->edge_ids; }
const Array& Partition::source_ids() const { return part_->source_ids; }
const Array& Partition::out_degrees() const { return part_->out_degrees; }

const std::shared_ptr<const internal::Halo>& Partition::halo() const {
  return part_->halo;
}

const std::shared_ptr<const internal::OverlappedSum>&
Partition::overlapped_sum() const {
  return part_->overlapped_sum;
}

Array Partition::GatherSources(const TensorView& x,
                               const Context& context) const {
  Shape shape = x.shape();
  if (!shape.empty()) shape[0] = halo()->num_sources();
  Array sources = CheckBeforeCollective(halo()->communicator(), [&] {
    const Device device = local_graph().device();
    internal::CheckDevice(x, device, "x");
    return Array::Empty(shape, x.dtype(), device, context);
  });
  halo()->Gather("a kernel", x, sources, context);
  return sources;
}

}  // namespace edgefold::mpi
