// Which rank owns each node.

#ifndef EDGEFOLD_KERNELS_MPI_OWNERS_H_
#define EDGEFOLD_KERNELS_MPI_OWNERS_H_

#include <cstdint>
#include <vector>

#include "kernels/context.h"
#include "kernels/graph.h"
#include "kernels/mpi/collective.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal {

// The part of each node, by METIS: few edges are cut, and the parts have about
// equal numbers of nodes and of incoming edges.
std::vector<int32_t> MetisOwners(const Graph& graph, int parts,
                                 const Context& context);

// Returns bounds such that rank r owns the nodes [bounds[r], bounds[r + 1]).
// They balance each rank's fraction of the nodes plus its fraction of the
// edges. `dst` holds the destinations of the edges that this rank was given.
std::vector<int64_t> BalancedRanges(const Collective& collective, IndexView dst,
                                    int64_t num_edges, int64_t num_nodes);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_OWNERS_H_
