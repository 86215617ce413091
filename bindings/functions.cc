#include "bindings/functions.h"

#include <pybind11/stl.h>

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "autograd/function.h"
#include "autograd/reduce_function.h"
#include "bindings/arrays.h"
#include "kernels/errors.h"
#include "kernels/formula.h"
#include "kernels/maps.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;
using internal::ArraySpec;
using internal::Formula;
using internal::Function;
using internal::FunctionPtr;
using internal::ReduceFunction;
using internal::Value;
using internal::Values;

// Python has no const, and a Function has no method that changes it.
std::shared_ptr<Function> Bindable(const FunctionPtr& function) {
  return std::const_pointer_cast<Function>(function);
}

Value ToValue(py::handle object) {
  if (object.is_none()) return {};
  return py::reinterpret_borrow<py::object>(object);
}

Values ToValues(const py::sequence& objects) {
  Values values;
  values.reserve(objects.size());
  for (const auto& object : objects) values.push_back(ToValue(object));
  return values;
}

py::object ToObject(const Value& value) {
  return value.has_value() ? std::any_cast<py::object>(value) : py::none();
}

py::tuple ToTuple(const Values& values) {
  py::tuple objects(values.size());
  for (size_t i = 0; i < values.size(); ++i) objects[i] = ToObject(values[i]);
  return objects;
}

// Forwards the rules' calls to a plugin.
class PluginBackend final : public internal::Backend {
 public:
  PluginBackend(py::handle plugin, py::handle graph)
      : plugin_(plugin), graph_(graph) {}

  Value Apply(const FunctionPtr& function, const Values& inputs) override {
    return plugin_.attr("apply")(Bindable(function), graph_, ToTuple(inputs));
  }
  Value Add(const Value& a, const Value& b) override {
    return plugin_.attr("add")(ToObject(a), ToObject(b));
  }

 private:
  py::handle plugin_;
  py::handle graph_;
};

// Owns the arrays, so that their deleters run with the GIL held.
struct Imported {
  explicit Imported(const py::list& exported) {
    arrays.reserve(exported.size());
    for (const py::handle array : exported)
      arrays.push_back(ImportArray(array));
    views.assign(arrays.begin(), arrays.end());
  }
  std::vector<Array> arrays;
  std::vector<TensorView> views;
};

std::vector<Array> Forward(const Function& function, const Graph& graph,
                           const py::list& inputs) {
  const Imported imported(inputs);
  const py::gil_scoped_release unlocked;
  return function.Forward(Context(), graph, imported.views);
}

void ForwardInto(const Function& function, const Graph& graph,
                 const py::list& inputs, const py::list& outputs) {
  const Imported from(inputs);
  const Imported to(outputs);
  const py::gil_scoped_release unlocked;
  function.ForwardInto(Context(), graph, from.views, to.views);
}

py::object Jvp(const Function& function, py::handle plugin, py::handle graph,
               const py::sequence& primals, const py::sequence& tangents) {
  PluginBackend backend(plugin, graph);
  return ToObject(function.Jvp(backend, ToValues(primals), ToValues(tangents)));
}

py::tuple Vjp(const Function& function, py::handle plugin, py::handle graph,
              const py::sequence& primals, py::handle cotangent,
              const std::vector<bool>& wanted) {
  PluginBackend backend(plugin, graph);
  return ToTuple(
      function.Vjp(backend, ToValues(primals), ToValue(cotangent), wanted));
}

ArraySpec Describe(const std::string& name, std::string_view target_argument,
                   std::string_view target, Shape features,
                   std::string_view dtype) {
  features.insert(features.begin(), 0);  // Axis 0, whose size is not read.
  return internal::DescribeFeatures(
      name, internal::ParseTarget(target, target_argument), features,
      internal::ParseFeatureType(dtype, name));
}

std::shared_ptr<ReduceFunction> BinaryReduce(
    std::string_view reducer, std::string_view op, std::string_view lhs_target,
    std::string_view rhs_target, Shape lhs_features, std::string_view lhs_dtype,
    Shape rhs_features, std::string_view rhs_dtype) {
  ArraySpec lhs = Describe("lhs", "lhs_target", lhs_target,
                           std::move(lhs_features), lhs_dtype);
  ArraySpec rhs = Describe("rhs", "rhs_target", rhs_target,
                           std::move(rhs_features), rhs_dtype);
  return std::make_shared<ReduceFunction>(internal::BinaryReduceFormula(
      internal::ParseReducer(reducer), internal::ParseOp(op), std::move(lhs),
      std::move(rhs)));
}

std::shared_ptr<ReduceFunction> CopyReduce(std::string_view reducer,
                                           std::string_view target,
                                           Shape features,
                                           std::string_view dtype) {
  return std::make_shared<ReduceFunction>(internal::CopyReduceFormula(
      internal::ParseReducer(reducer),
      Describe("data", "target", target, std::move(features), dtype)));
}

std::pair<std::shared_ptr<ReduceFunction>, Graph> WithMaps(
    const ReduceFunction& function, const Graph& graph,
    const std::vector<int64_t>& rows, const py::list& maps,
    std::optional<int64_t> out_size, py::handle out_map) {
  std::vector<std::optional<Array>> owned;
  std::vector<internal::InputMap> inputs;
  for (size_t i = 0; i < function.inputs().size(); ++i) {
    inputs.push_back(
        {rows.at(i), owned.emplace_back(ImportArrayOrNone(maps[i]))});
  }
  const std::optional<Array> out_rows = ImportArrayOrNone(out_map);
  const py::gil_scoped_release unlocked;
  internal::Launch launch = internal::ApplyMaps(
      Context(), graph, function.formula(), inputs, out_size, out_rows);
  return {std::make_shared<ReduceFunction>(std::move(launch.formula)),
          launch.graph};
}

std::vector<std::string> InputNames(const Function& function) {
  std::vector<std::string> names;
  for (const ArraySpec& spec : function.inputs()) names.push_back(spec.name);
  return names;
}

}  // namespace

void BindFunctions(py::module_& module) {
  py::class_<Function, std::shared_ptr<Function>>(module, "Function")
      .def_property_readonly("input_names", &InputNames)
      .def("forward", &Forward)
      .def("forward_into", &ForwardInto)
      .def("with_residuals",
           [](const Function& self) { return Bindable(self.WithResiduals()); })
      .def("primals_to_save", &Function::PrimalsToSave)
      .def("jvp", &Jvp)
      .def("vjp", &Vjp);
  py::class_<ReduceFunction, Function, std::shared_ptr<ReduceFunction>>(
      module, "ReduceFunction")
      .def_static("binary", &BinaryReduce)
      .def_static("copy", &CopyReduce)
      .def("with_maps", &WithMaps);
}

}  // namespace edgefold::bindings
