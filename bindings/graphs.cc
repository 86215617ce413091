#include "bindings/graphs.h"

#include <pybind11/stl.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "bindings/arrays.h"
#include "kernels/errors.h"
#include "kernels/graph.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;

Graph FromEdges(py::handle src, py::handle dst, int64_t num_src,
                int64_t num_dst) {
  const Array src_ids = ImportArray(src);
  const Array dst_ids = ImportArray(dst);
  const py::gil_scoped_release unlocked;
  return Graph::FromEdges(src_ids, dst_ids, num_src, num_dst);
}

Target ParseRows(std::string_view rows) {
  if (rows == "src") return Target::kSrc;
  if (rows == "dst") return Target::kDst;
  internal::Fail("rows must be 'src' or 'dst', but is '", rows, "'");
}

Graph FromCsr(py::handle indptr, py::handle indices, int64_t num_src,
              int64_t num_dst, std::string_view rows, py::handle edge_ids) {
  const Array offsets = ImportArray(indptr);
  const Array columns = ImportArray(indices);
  const std::optional<Array> edges = ImportArrayOrNone(edge_ids);
  const py::gil_scoped_release unlocked;
  return Graph::FromCsr(offsets, columns, num_src, num_dst, ParseRows(rows),
                        edges);
}

}  // namespace

void BindGraphs(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<Graph>(module, "Graph")
      .def_static("from_edges", &FromEdges)
      .def_static("from_csr", &FromCsr)
      .def_property_readonly("num_src", &Graph::num_src)
      .def_property_readonly("num_dst", &Graph::num_dst)
      .def_property_readonly("num_edges", &Graph::num_edges)
      .def("reverse", &Graph::Reverse)
      .def(
          "edges", [](const Graph& graph) { return graph.Edges(); }, unlocked)
      .def(
          "in_degrees", [](const Graph& graph) { return graph.InDegrees(); },
          unlocked)
      .def(
          "out_degrees", [](const Graph& graph) { return graph.OutDegrees(); },
          unlocked)
      .def(
          "sort_edges", [](const Graph& graph) { return graph.SortEdges(); },
          unlocked);
}

}  // namespace edgefold::bindings
