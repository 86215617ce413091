// The operations that make a graph or read its ids. Like a Function, each runs
// either at once or, by its name, in a compiled program. For example:
//
//   const GraphOp op = GraphOp::FromEdges();
//   const GraphSizes wanted{.counts = {{num_src, num_dst, num_edges, 0}}};
//   const Graph graph = *op.run(context, {nullptr, wanted, src_and_dst}).graph;

#ifndef EDGEFOLD_BINDINGS_COMPILED_GRAPH_OP_H_
#define EDGEFOLD_BINDINGS_COMPILED_GRAPH_OP_H_

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/errors.h"
#include "kernels/graph.h"
#include "kernels/message/reduce_spec.h"
#include "kernels/topology/axis.h"

namespace edgefold::bindings {

// All that a compiler knows of a graph before the program runs. It crosses as
// kLength integers, in the order of Python's GraphSizes.
struct GraphSizes {
  static constexpr size_t kLength = 6;

  // Reads the first kLength integers.
  static GraphSizes Decode(std::span<const int64_t> integers);
  static std::array<int64_t, kLength> Encode(const Graph& graph);

  // The graph of these sizes that has this image. Adopt keeps the image's own
  // memory, which must not change afterwards.
  Graph Find(const Context& context, const Array& image) const;
  Graph Adopt(const Array& image) const;

  // A program with dynamic sizes leaves room in an image for the labels, even
  // if their number turns out to be 0. This returns the image without that
  // room.
  TensorView ImageIn(const TensorView& room) const;

  internal::PerAxis<int64_t> counts;
  bool reversed = false;  // Whether it is the reverse of its image.
  Device device = {};
};

struct GraphOp {
  struct Arguments {
    const Graph* graph;  // If the op reads one.
    GraphSizes made;     // Of the graph that it makes, if any.
    std::span<const TensorView> ids;
  };
  struct Results {
    std::optional<Graph> graph = std::nullopt;
    std::vector<Array> ids = {};
  };

  // The comments give the `ids` that each takes.
  static GraphOp FromEdges();           // src, dst, and perhaps mask
  static GraphOp FromEdgeIndex();       // edge_index, and perhaps mask
  static GraphOp FromCsr(Target rows);  // indptr, indices, and perhaps edge_ids
  // seglen. The arguments name it, and the array that it divides, in errors.
  static GraphOp FromSegments(const std::string& lengths,
                              const std::string& data);
  static GraphOp EdgeSubgraph();  // eids
  static GraphOp SortEdges();
  static GraphOp AddSelfLoops();
  static GraphOp Edges();
  static GraphOp Degrees(internal::Axis axis);
  // The graph on which the relabelled form of `reduce` runs. `has_map` has
  // an entry for each input and then one for the output. The ids are those
  // maps.
  static GraphOp Relabel(const internal::ReduceSpec& reduce,
                         const std::vector<bool>& has_map);

  // The op that has this name, if there is one. It throws if the name starts
  // like an op's, but goes on otherwise.
  static std::optional<GraphOp> Parse(std::string_view name);

  // Equal for two ops only if they compute the same. Exported programs store
  // it.
  std::string name;
  // Its outputs are the image of the graph that it makes, if any, and then an
  // array of ids along each of these axes of the graph that it reads.
  bool reads_graph = true;
  bool makes_graph = true;
  std::vector<internal::Axis> id_axes = {};
  std::function<Results(const Context&, const Arguments&)> run;
};

// items[index], for arguments that come from a compiled program.
template <class T>
const T& At(std::span<const T> items, size_t index) {
  if (index >= items.size())
    internal::Fail("a compiled call has too few arguments");
  return items[index];
}

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_COMPILED_GRAPH_OP_H_
