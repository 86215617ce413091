// Padding is an edge that has an id, and a row of edge data, but no ends. It is
// in no row of any CSR, so kernels never read it. With the mask {1, 0, 1}:
//
//   src {1, 99, 2} and dst {2, -7, 0} are imported as {1, -1, 2} and {2, -1, 0}
//
// A kernel whose output has a row for each edge must write zeros to padding's.

#ifndef EDGEFOLD_KERNELS_TOPOLOGY_PADDING_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_PADDING_H_

#include <optional>
#include <string_view>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/tensor.h"
#include "kernels/topology/indices.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// A contiguous array with a boolean for each edge, which is false for padding.
// No array means that there is no padding.
using EdgeMask = std::optional<Array>;

// Never waits for a GPU. It is exact, except that it is always true of a GPU's
// graph that is known only by its image, as in a compiled program.
bool MayHavePadding(const Topology& graph);

// Returns the graph's mask, on the host.
EdgeMask MaskOf(const Context& context, const Topology& graph);

// Like ImportIds, for an id on each edge. Padding gets -1, whatever `ids` holds
// for it.
IndexArray ImportMaskedIds(const Context& context, const TensorView& ids,
                           const EdgeMask& mask, std::string_view argument,
                           IdRange range);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_PADDING_H_
