#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "autograd/rules/reduce.h"
#include "bindings/arrays.h"
#include "bindings/compiled/calls.h"
#include "bindings/gil.h"
#include "bindings/module.h"
#include "kernels/runtime/gpu_runtime.h"
#include "kernels/topology/graph_directory.h"
#include "kernels/topology/padding.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;
using internal::Axis;
using Integers = std::vector<int64_t>;

// A Python integer, or a compiler's symbol for one, with the arithmetic that
// the length of an image needs.
struct Symbol {
  // NOLINTNEXTLINE(google-explicit-constructor): it mixes with integers.
  Symbol(int64_t number = 0) : value(py::int_(number)) {}
  explicit Symbol(py::object object) : value(std::move(object)) {}

  Symbol operator+(const Symbol& other) const {
    return Symbol(Operate("add", other));
  }
  Symbol operator*(const Symbol& other) const {
    return Symbol(Operate("mul", other));
  }
  Symbol operator/(int64_t divisor) const {
    return Symbol(Operate("floordiv", divisor));
  }
  bool operator>(const Symbol& other) const {
    return CallPython(py::module_::import("operator").attr("truth"),
                      Operate("gt", other))
        .cast<bool>();
  }

  py::object Operate(const char* name, const Symbol& other) const {
    return CallPython(py::module_::import("operator").attr(name), value,
                      other.value);
  }

  py::object value;
};

// It compares no symbol, as a compiler would then refuse to cover every size.
Symbol WordsPerId(const Symbol& bound) {
  if (py::isinstance<py::int_>(bound.value))
    return internal::WordsPerId(bound.value.cast<int64_t>());
  // JAX's symbols have no such minimum. If one turns out too large, the call
  // refuses the image's length.
  if (!py::hasattr(bound.value, "__sym_min__")) return 1;
  const Symbol excess = bound / (internal::kMostNarrowIds + 1);
  return Symbol(excess.value.attr("__sym_min__")(1)) + 1;
}

py::object ImageLength(const py::tuple& sizes) {
  internal::PerAxis<Symbol> counts;
  for (size_t i = 0; i < counts.values.size(); ++i)
    counts.values[i].value = sizes[i];
  return Symbol(sizes.attr("gpu")) > 0
             ? internal::GpuImage::StartOfCsr(counts, Axis::kNone).value
             : internal::GraphImage::StartOfIds(counts, Axis::kDst).value;
}

// The shape and type of each output, from the GraphSizes of the graphs that the
// op reads and makes.
py::list OutputLayouts(const GraphOp& op, py::handle read, py::handle made,
                       py::handle index_type) {
  py::list layouts;
  const auto add = [&](py::handle length, py::handle dtype) {
    layouts.append(py::make_tuple(py::make_tuple(length), dtype));
  };
  if (op.makes_graph)
    add(ImageLength(made.cast<py::tuple>()), py::str("int32"));
  for (const Axis axis : op.id_axes) add(read[py::cast(axis)], index_type);
  return layouts;
}

std::pair<std::optional<Graph>, std::vector<Array>> Run(const GraphOp& op,
                                                        const Graph* graph,
                                                        const Integers& made,
                                                        const py::list& ids,
                                                        py::handle queue) {
  const Context context = ContextOf(queue);
  const ImportedArrays imported(ids);
  const ReleasedGil unlocked(/*interruptible=*/true);
  const GraphSizes sizes =
      op.makes_graph ? GraphSizes::Decode(made) : GraphSizes();
  auto [result, arrays] = op.run(context, {graph, sizes, imported.views});
  return {std::move(result), std::move(arrays)};
}

Array ImageOf(const Graph& graph) {
  internal::ListGraph(graph.topology());
  return {graph.topology().words(), std::make_shared<Graph>(graph)};
}

Graph FindByImage(py::handle image, const Integers& sizes) {
  const Array words = ImportArray(image);
  const ReleasedGil unlocked;
  return GraphSizes::Decode(sizes).Find(Context(), words);
}

Graph AdoptImage(py::handle image, const Integers& sizes) {
  const Array words = ImportArray(image);
  const ReleasedGil unlocked;
  return GraphSizes::Decode(sizes).Adopt(words);
}

// A graph on a GPU, kept on the host, with all that its build found out.
class SpareGraph {
 public:
  explicit SpareGraph(const Graph& graph)
      : words_(CopyTo(graph.topology().words(), Device())),
        counts_(graph.topology().gpu_image().counts()),
        facts_(graph.topology().gpu_image().facts()) {}

  bool may_have_padding() const { return facts_.has_padding; }

  // A graph and its reverse have the same spare, so `encoded` says which.
  Graph Restore(const Integers& encoded) const {
    const GraphSizes sizes = GraphSizes::Decode(encoded);
    // Any stream may use a graph.
    internal::GpuImage image(
        internal::Gpu<internal::GpuRuntime>().waiting_on_release(
            CopyTo(words_, sizes.device)),
        counts_);
    image.set_facts(facts_);
    const internal::Topology stored(std::move(image));
    return Graph(sizes.reversed ? stored.Reversed() : stored);
  }

 private:
  Array words_;
  internal::PerAxis<int64_t> counts_;
  internal::GpuImage::Facts facts_;
};

}  // namespace

void BindGraphs(py::module_& module) {
  py::enum_<Axis>(module, "Axis")
      .value("SRC", Axis::kSrc)
      .value("DST", Axis::kDst)
      .value("EDGE", Axis::kEdge)
      .value("LABEL", Axis::kLabel)
      .def_property_readonly("plural", &internal::PluralName);
  py::class_<Graph>(module, "Graph")
      .def_static("find_by_image", &FindByImage)
      .def_static("adopt_image", &AdoptImage)
      .def("image", &ImageOf)
      .def("sizes", &GraphSizes::Encode)
      .def("may_have_padding",
           [](const Graph& graph) {
             return internal::MayHavePadding(graph.topology());
           })
      .def("reverse", &Graph::Reverse)
      .def("to",
           [](const Graph& graph, std::string_view device, py::handle queue) {
             const Context context = ContextOf(queue);
             const ReleasedGil unlocked;
             return graph.To(internal::ParseDevice(device), context);
           });
  py::class_<SpareGraph>(module, "SpareGraph")
      .def(py::init([](const Graph& graph) {
        const ReleasedGil unlocked;
        return SpareGraph(graph);
      }))
      .def("may_have_padding", &SpareGraph::may_have_padding)
      .def("restore", &SpareGraph::Restore, py::call_guard<ReleasedGil>());
  py::class_<GraphOp>(module, "GraphOp")
      .def_static("from_edges", &GraphOp::FromEdges)
      .def_static("from_edge_index", &GraphOp::FromEdgeIndex)
      .def_static(
          "from_csr",
          [](std::string_view rows) {
            return GraphOp::FromCsr(internal::ParseTarget(rows, "rows"));
          })
      .def_static("from_segments", &GraphOp::FromSegments)
      .def_static("edge_subgraph", &GraphOp::EdgeSubgraph)
      .def_static("sort_edges", &GraphOp::SortEdges)
      .def_static("add_self_loops", &GraphOp::AddSelfLoops)
      .def_static("edges", &GraphOp::Edges)
      .def_static("degrees", &GraphOp::Degrees)
      .def_static("relabel",
                  [](const internal::ReduceFunction& function,
                     const std::vector<bool>& has_map) {
                    return GraphOp::Relabel(function.spec(), has_map);
                  })
      .def("publish", py::overload_cast<const GraphOp&>(&Publish))
      .def("output_layouts", &OutputLayouts)
      .def("run", &Run);
}

}  // namespace edgefold::bindings
