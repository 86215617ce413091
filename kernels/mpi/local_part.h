// From a rank's edges to its local graph and its halo.

#ifndef EDGEFOLD_KERNELS_MPI_LOCAL_PART_H_
#define EDGEFOLD_KERNELS_MPI_LOCAL_PART_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/mpi/collective.h"
#include "kernels/mpi/halo.h"
#include "kernels/mpi/overlapped_sum.h"
#include "kernels/mpi/partition.h"

namespace edgefold::internal {

struct LocalPart {
  Graph graph;
  Array node_ids;
  Array edge_ids;
  Array source_ids;
  Array out_degrees;
  std::shared_ptr<const Halo> halo;
  std::shared_ptr<const OverlappedSum> overlapped_sum;
};

// A rank's incoming edges. Nodes are numbered so that rank r owns
// [bounds[r], bounds[r + 1]).
struct OwnEdges {
  std::vector<int64_t> bounds;
  std::vector<int64_t> src;
  std::vector<int64_t> dst;
  std::vector<int64_t> edge_ids;
  // The caller's id of each renumbered node; empty if none was renumbered.
  std::vector<int64_t> original_ids;
};

LocalPart BuildLocalPart(const mpi::Communicator& comm,
                         const Collective& collective, OwnEdges edges,
                         SourceOrder order, const Context& context);

// Sends each rank its group, and returns what each sent to this one.
ByRank AllToAll(const Collective& collective, const ByRank& outgoing);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_LOCAL_PART_H_
