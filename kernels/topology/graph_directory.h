// Finds a graph from its image. A compiled program has only the image, and the
// graph has what was built on first need: the other CSRs, and relabellings.

#ifndef EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_DIRECTORY_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_DIRECTORY_H_

#include <cstdint>

#include "kernels/array.h"
#include "kernels/topology/axis.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {

// Lets FindGraph find `graph` for as long as something else keeps it alive.
void ListGraph(const Topology& graph);

// Also keeps it alive for a while, as nothing else may.
void ListAndKeepGraph(const Topology& graph);

// The listed graph of this image, unreversed. If there is none, it is made from
// a checked copy of the image: slower, and never different. On a GPU it is made
// over the image itself, whose contents cannot be checked without waiting.
Topology FindGraph(const Array& image, const PerAxis<int64_t>& counts);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_GRAPH_DIRECTORY_H_
