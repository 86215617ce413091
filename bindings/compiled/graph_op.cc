#include "bindings/compiled/graph_op.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "kernels/layout/strided.h"
#include "kernels/message/maps.h"
#include "kernels/message/text_reader.h"
#include "kernels/topology/derived_graphs.h"
#include "kernels/topology/graph_directory.h"

namespace edgefold::bindings {
namespace {

using internal::Axis;
using internal::Topology;
using Arguments = GraphOp::Arguments;
using Results = GraphOp::Results;

internal::PerAxis<int64_t> CountsOfImage(GraphSizes sizes) {
  if (sizes.reversed)
    std::swap(sizes.counts[Axis::kSrc], sizes.counts[Axis::kDst]);
  return sizes.counts;
}

// Reads, for example, "lhs[src mapped] rhs[edge] -> out[dst]".
GraphOp ParseRelabel(internal::TextReader& text) {
  std::vector<bool> has_map;
  const auto read_array = [&] {
    internal::ArraySpec spec{std::string(text.Word()), {}, {}, kFloat32};
    text.Expect("[");
    spec.axis = text.ReadDomain().axis;
    has_map.push_back(text.Take("mapped"));
    text.Expect("]");
    if (spec.axis > Axis::kEdge) internal::Fail("a map is of nodes or edges");
    return spec;
  };
  std::vector inputs = {read_array()};
  if (!text.Take("->")) {
    inputs.push_back(read_array());
    text.Expect("->");
  }
  const internal::ArraySpec out = read_array();
  if (out.axis == Axis::kSrc || std::ranges::count(has_map, true) == 0)
    internal::Fail("there is no such relabelling");
  const Reducer reducer =
      out.axis == Axis::kEdge ? Reducer::kNone : Reducer::kSum;
  return GraphOp::Relabel({reducer, std::nullopt, inputs, out}, has_map);
}

}  // namespace

GraphSizes GraphSizes::Decode(std::span<const int64_t> integers) {
  const int64_t gpu = At(integers, kLength - 1);
  if (gpu < 0 || !std::in_range<int>(gpu))
    internal::Fail("a compiled call names the device ", gpu);
  return {
      .counts = {{integers[0], integers[1], integers[2], integers[3]}},
      .reversed = integers[4] != 0,
      .device = gpu == 0 ? Device() : Device::Cuda(static_cast<int>(gpu - 1))};
}

std::array<int64_t, GraphSizes::kLength> GraphSizes::Encode(
    const Graph& graph) {
  return {graph.num_src(),
          graph.num_dst(),
          graph.num_edges(),
          graph.topology().Count(Axis::kLabel),
          graph.topology().reversed() ? 1 : 0,
          graph.device().index() + 1};
}

TensorView GraphSizes::ImageIn(const TensorView& room) const {
  if (counts[Axis::kLabel] != 0 || !room.IsContiguous()) return room;
  const auto length = device.is_cpu() ? internal::GraphImage::Length
                                      : internal::GpuImage::Length;
  internal::PerAxis<int64_t> stored = CountsOfImage(*this);
  const int64_t used = length(stored);
  stored[Axis::kLabel] = 1;
  if (room.size() == used || room.size() != length(stored)) return room;
  return internal::Reinterpreted(room, room.dtype(), {used});
}

Graph GraphSizes::Find(const Context& context, const Array& image) const {
  // A program may copy a graph from one GPU to another, as the layout is the
  // same.
  if (const Device own = internal::DeviceOf(image, "graph");
      own.is_cpu() != device.is_cpu()) {
    internal::Fail("the operands must be on the graph's device, ",
                   device.name(), ", but the program runs on ", own.name(),
                   "; move the graph with to()");
  }
  const Topology found = internal::FindGraph(
      context, Array(ImageIn(image), std::make_shared<Array>(image)),
      CountsOfImage(*this));
  return Graph(reversed ? found.Reversed() : found);
}

Graph GraphSizes::Adopt(const Array& image) const {
  const Topology adopted(
      internal::GraphImage::Adopt(image, CountsOfImage(*this)));
  return Graph(reversed ? adopted.Reversed() : adopted);
}

GraphOp GraphOp::FromEdges() {
  const auto run = [](const Context& context, const Arguments& in) {
    const TensorView& src = At(in.ids, 0);
    const TensorView& dst = At(in.ids, 1);
    const int64_t num_src = in.made.counts[Axis::kSrc];
    const int64_t num_dst = in.made.counts[Axis::kDst];
    return Results{in.ids.size() > 2
                       ? Graph::FromMaskedEdges(src, dst, in.ids[2], num_src,
                                                num_dst, context)
                       : Graph::FromEdges(src, dst, num_src, num_dst, context)};
  };
  return {.name = "from_edges", .reads_graph = false, .run = run};
}

GraphOp GraphOp::FromEdgeIndex() {
  const auto run = [](const Context& context, const Arguments& in) {
    return Results{Graph::FromEdgeIndex(
        At(in.ids, 0), in.made.counts[Axis::kSrc], in.made.counts[Axis::kDst],
        in.ids.size() > 1 ? std::optional(in.ids[1]) : std::nullopt, context)};
  };
  return {.name = "from_edge_index", .reads_graph = false, .run = run};
}

GraphOp GraphOp::FromCsr(Target rows) {
  const auto run = [rows](const Context& context, const Arguments& in) {
    return Results{Graph::FromCsr(
        At(in.ids, 0), At(in.ids, 1), in.made.counts[Axis::kSrc],
        in.made.counts[Axis::kDst], rows,
        in.ids.size() > 2 ? std::optional(in.ids[2]) : std::nullopt, context)};
  };
  return {.name = rows == Target::kSrc ? "from_csr src" : "from_csr dst",
          .reads_graph = false,
          .run = run};
}

GraphOp GraphOp::FromSegments(const std::string& lengths,
                              const std::string& data) {
  const auto run = [names = internal::SegmentNames{lengths, data}](
                       const Context& context, const Arguments& in) {
    return Results{internal::SegmentGraph(context, At(in.ids, 0),
                                          in.made.counts[Axis::kEdge],
                                          in.made.device, names)};
  };
  return {.name = "from_segments " + lengths + " " + data,
          .reads_graph = false,
          .run = run};
}

GraphOp GraphOp::EdgeSubgraph() {
  const auto run = [](const Context& context, const Arguments& in) {
    return Results{internal::EdgeSubgraph(context, *in.graph, At(in.ids, 0))};
  };
  return {.name = "edge_subgraph", .run = run};
}

GraphOp GraphOp::SortEdges() {
  const auto run = [](const Context& context, const Arguments& in) {
    const auto [sorted, old_ids] = in.graph->SortEdges(context);
    return Results{sorted, {old_ids}};
  };
  return {.name = "sort_edges", .id_axes = {Axis::kEdge}, .run = run};
}

GraphOp GraphOp::AddSelfLoops() {
  const auto run = [](const Context& context, const Arguments& in) {
    return Results{in.graph->AddSelfLoops(context)};
  };
  return {.name = "add_self_loops", .run = run};
}

GraphOp GraphOp::Edges() {
  const auto run = [](const Context& context, const Arguments& in) {
    const auto [src, dst] = in.graph->Edges(context);
    return Results{.ids = {src, dst}};
  };
  return {.name = "edges",
          .makes_graph = false,
          .id_axes = {Axis::kEdge, Axis::kEdge},
          .run = run};
}

GraphOp GraphOp::Degrees(Axis axis) {
  const auto run = [axis](const Context& context, const Arguments& in) {
    return Results{.ids = {axis == Axis::kDst ? in.graph->InDegrees(context)
                                              : in.graph->OutDegrees(context)}};
  };
  return {.name = axis == Axis::kDst ? "in_degrees" : "out_degrees",
          .makes_graph = false,
          .id_axes = {axis},
          .run = run};
}

GraphOp GraphOp::Relabel(const internal::ReduceSpec& reduce,
                         const std::vector<bool>& has_map) {
  const internal::ReduceSpec relabelled =
      Relabelled(reduce, has_map.at(reduce.inputs.size()));
  const auto run = [=](const Context& context, const Arguments& in) {
    size_t next = 0;
    const auto map = [&](size_t i) {
      return has_map[i] ? std::optional(At(in.ids, next++)) : std::nullopt;
    };
    std::vector<internal::InputMap> inputs;
    inputs.reserve(relabelled.inputs.size());
    for (const internal::ArraySpec& spec : relabelled.inputs) {
      inputs.push_back({in.made.counts[spec.axis], map(inputs.size())});
    }
    return Results{ApplyMaps(context, *in.graph, reduce, inputs,
                             in.made.counts[relabelled.out.axis],
                             map(inputs.size()))
                       .graph};
  };
  std::string name = "relabel";
  for (size_t i = 0; i <= reduce.inputs.size(); ++i) {
    const bool is_out = i == reduce.inputs.size();
    const internal::ArraySpec& spec = is_out ? reduce.out : reduce.inputs[i];
    name += internal::Concat(is_out ? " -> " : " ", spec.name, "[",
                             internal::AxisName(spec.axis, -1),
                             has_map[i] ? " mapped]" : "]");
  }
  return {.name = name, .run = run};
}

std::optional<GraphOp> GraphOp::Parse(std::string_view name) {
  for (const GraphOp& op :
       {FromEdges(), FromEdgeIndex(), FromCsr(Target::kSrc),
        FromCsr(Target::kDst), EdgeSubgraph(), SortEdges(), AddSelfLoops(),
        Edges(), Degrees(Axis::kSrc), Degrees(Axis::kDst)}) {
    if (op.name == name) return op;
  }
  internal::TextReader text(name);
  std::optional<GraphOp> op;
  if (text.Take("relabel ")) {
    op = ParseRelabel(text);
  } else if (text.Take("from_segments ")) {
    const std::string lengths(text.Word());
    op = FromSegments(lengths, std::string(text.Word()));
  }
  if (op && op->name != name) internal::Fail("there is text after the op");
  return op;
}

}  // namespace edgefold::bindings
