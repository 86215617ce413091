// Finds a graph from its image. A compiled program passes only the image, but
// the graph also caches the other CSRs and relabellings that it has built.

#ifndef EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_DIRECTORY_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_DIRECTORY_H_

#include <cstdint>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// Lets FindGraph find `graph` for as long as something else keeps it alive.
void ListGraph(const Topology& graph);

// Lists `graph`, and keeps it alive until newer graphs displace it.
void ListAndKeepGraph(const Topology& graph);

// Stops keeping graphs alive.
void DropKeptGraphs();

// Returns a listed graph that has this image, unreversed. That takes no time if
// `image` is the graph's own memory, and otherwise a comparison of the two. If
// none is listed, it builds one from a checked copy of the image. On a GPU it
// uses the image itself unchecked, since checking would have to wait.
Topology FindGraph(const Context& context, const Array& image,
                   const PerAxis<int64_t>& counts);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_DIRECTORY_H_
