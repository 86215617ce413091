#ifndef EDGEFOLD_KERNELS_MPI_PARTITION_H_
#define EDGEFOLD_KERNELS_MPI_PARTITION_H_

#include <cstdint>
#include <memory>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/device.h"
#include "kernels/graph.h"
#include "kernels/mpi/communicator.h"
#include "kernels/tensor.h"

namespace edgefold {

namespace internal {
class Halo;
class OverlappedSum;
struct LocalPart;

// How a local graph numbers its sources. A kernel visits a node's edges in that
// order, so only kById, which Python uses, breaks ties as the whole graph does.
enum class SourceOrder : uint8_t { kOwnFirst, kById };
}  // namespace internal

namespace mpi {

// One rank's part of a graph: some nodes, and their incoming edges. It is
// immutable, and copies share it. Ids are global, in read-only int64 arrays on
// the host. The local graph is on the device of the graph or ids it came from.
class Partition {
 public:
  // Collective. Every rank passes the same graph, which METIS divides.
  static Partition FromGraph(const Communicator& comm, const Graph& graph,
                             const Context& context = {});

  // Collective. Each rank passes some of the edges, which are numbered in rank
  // order. Each gets a range of node ids, and none holds the whole graph.
  static Partition FromEdges(const Communicator& comm, const TensorView& src,
                             const TensorView& dst, int64_t num_nodes,
                             const Context& context = {});

  // The same part, with its local graph on `device`. No other rank takes part.
  Partition To(Device device, const Context& context = {}) const;

  // What the kernels run on. Its destinations are node_ids(), its sources are
  // source_ids(), and its edges are edge_ids().
  const Graph& local_graph() const;

  // The nodes and the edges that this rank owns, each in ascending order.
  const Array& node_ids() const;
  const Array& edge_ids() const;
  // This rank's nodes, and then the others that have an edge to one of them.
  const Array& source_ids() const;
  // The out-degree of each of node_ids() in the whole graph.
  const Array& out_degrees() const;

  // Collective. Given a row of `x` for each of node_ids(), returns a row for
  // each of source_ids().
  Array GatherSources(const TensorView& x, const Context& context = {}) const;

  // For the library's own use. The public overloads pass kOwnFirst.
  static Partition FromGraph(internal::SourceOrder order,
                             const Communicator& comm, const Graph& graph,
                             const Context& context = {});
  static Partition FromEdges(internal::SourceOrder order,
                             const Communicator& comm, const TensorView& src,
                             const TensorView& dst, int64_t num_nodes,
                             const Context& context = {});
  const std::shared_ptr<const internal::Halo>& halo() const;
  // Only the CPU uses this. It is null on every rank if it would not pay.
  const std::shared_ptr<const internal::OverlappedSum>& overlapped_sum() const;

 private:
  explicit Partition(internal::LocalPart part);

  std::shared_ptr<const internal::LocalPart> part_;
};

}  // namespace mpi
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_MPI_PARTITION_H_
