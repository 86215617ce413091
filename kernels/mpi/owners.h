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

// Rank r owns the ids [bounds[r], bounds[r + 1]). Each range has about the same
// sum of its shares of the nodes and of the edges. `dst` is this rank's edges.
std::vector<int64_t> BalancedRanges(const Collective& collective, IndexView dst,
                                    int64_t num_edges, int64_t num_nodes);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_OWNERS_H_
