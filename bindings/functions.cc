#include <pybind11/stl.h>

#include <algorithm>
#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "autograd/function.h"
#include "autograd/rules/reduce.h"
#include "bindings/arrays.h"
#include "bindings/compiled/calls.h"
#include "bindings/gil.h"
#include "bindings/module.h"
#include "kernels/errors.h"
#include "kernels/message/maps.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;
using internal::ArraySpec;
using internal::Function;
using internal::FunctionPtr;
using internal::ReduceFunction;
using internal::Value;
using internal::Values;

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

// Forwards the rules' requests to a plugin, through the KernelCall whose
// derivative is wanted.
class PluginBackend final : public internal::Backend {
 public:
  explicit PluginBackend(py::handle call) : call_(call) {}

  Values Apply(const FunctionPtr& function, const Values& inputs) override {
    return ToValues(
        CallPython(call_.attr("_apply"), Bindable(function), ToTuple(inputs)));
  }
  Value Add(const Value& a, const Value& b) override {
    return CallPython(call_.attr("backend").attr("add"), ToObject(a),
                      ToObject(b));
  }

 private:
  py::handle call_;
};

std::vector<Array> Forward(const Function& function, const Graph& graph,
                           const py::list& inputs) {
  const ImportedArrays imported(inputs);
  const ReleasedGil unlocked(/*interruptible=*/!function.ordered());
  return function.Forward(Context(), graph, imported.views);
}

// Hands each output to `adopt` as a capsule, with no Python object in between.
py::list ForwardTo(const Function& function, const Graph& graph,
                   const py::list& inputs, py::handle adopt) {
  py::list adopted;
  for (const Array& output : Forward(function, graph, inputs)) {
    adopted.append(CallPython(adopt, LegacyCapsuleOf(output)));
  }
  return adopted;
}

void ForwardInto(const Function& function, const Graph& graph,
                 const py::list& inputs, const py::list& outputs,
                 py::handle queue) {
  const Context context = ContextOf(queue);
  const ImportedArrays from(inputs);
  const ImportedArrays to(outputs);
  const ReleasedGil unlocked(/*interruptible=*/!function.ordered());
  function.ForwardInto(context, graph, from.views, to.views);
}

void RunCall(std::string_view name, const std::vector<int64_t>& sizes,
             const py::list& inputs, const py::list& outputs,
             py::handle queue) {
  const Context context = ContextOf(queue);
  const ImportedArrays from(inputs);
  const ImportedArrays to(outputs);
  const ReleasedGil unlocked;
  RunCompiledCall(context, {name, sizes, from.views, to.views});
}

py::tuple Jvp(const Function& function, py::handle call,
              const py::sequence& primals, const py::sequence& tangents) {
  PluginBackend backend(call);
  return ToTuple(function.Jvp(backend, ToValues(primals), ToValues(tangents)));
}

py::tuple Vjp(const Function& function, py::handle call,
              const py::sequence& primals, const py::sequence& cotangents,
              const std::vector<bool>& wanted) {
  PluginBackend backend(call);
  return ToTuple(
      function.Vjp(backend, ToValues(primals), ToValues(cotangents), wanted));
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
  return std::make_shared<ReduceFunction>(internal::DescribeBinaryReduce(
      internal::ParseReducer(reducer), internal::ParseOp(op), std::move(lhs),
      std::move(rhs)));
}

// An operand's name, target, features and type.
using NamedOperand = std::tuple<std::string, std::string, Shape, std::string>;

// A copy of one operand, or `op` of two whose numbers of axes may differ: their
// feature axes are aligned from the right.
std::shared_ptr<ReduceFunction> AlignedReduce(
    std::string_view reducer, std::string_view op,
    const std::vector<NamedOperand>& operands) {
  std::vector<ArraySpec> specs;
  size_t ndim = 0;
  for (const auto& [name, target, features, dtype] : operands) {
    specs.push_back(Describe(name, "target", target, features, dtype));
    ndim = std::max(ndim, features.size());
  }
  const auto padded = [&](size_t i) {
    ArraySpec spec = specs.at(i);
    spec.features.insert(spec.features.begin(), ndim - spec.features.size(), 1);
    return spec;
  };
  const Reducer parsed = internal::ParseReducer(reducer);
  internal::ReduceSpec reduce =
      specs.size() == 1
          ? internal::DescribeCopyReduce(parsed, padded(0))
          : internal::DescribeBinaryReduce(parsed, internal::ParseOp(op),
                                           padded(0), padded(1));
  reduce.inputs = std::move(specs);
  return std::make_shared<ReduceFunction>(std::move(reduce));
}

void BindSpec(py::module_& module) {
  py::class_<ArraySpec>(module, "ArraySpec")
      .def_readonly("name", &ArraySpec::name)
      .def_property_readonly("axis",
                             [](const ArraySpec& spec) {
                               return spec.axis == internal::Axis::kNone
                                          ? std::nullopt
                                          : std::optional(spec.axis);
                             })
      .def_readonly("table", &ArraySpec::table)
      .def_property_readonly("is_map",
                             [](const ArraySpec& spec) {
                               return spec.kind == internal::ArrayKind::kMap;
                             })
      .def_property_readonly("is_seed",
                             [](const ArraySpec& spec) {
                               return spec.kind == internal::ArrayKind::kSeed;
                             })
      .def_property_readonly("features",
                             [](const ArraySpec& spec) {
                               return py::tuple(py::cast(spec.features));
                             })
      .def_property_readonly(
          "dtype", [](const ArraySpec& spec) { return spec.dtype.name(); });
}

std::vector<ArraySpec> Copy(std::span<const ArraySpec> specs) {
  return {specs.begin(), specs.end()};
}

}  // namespace

void BindFunctions(py::module_& module) {
  BindSpec(module);
  py::class_<Function, std::shared_ptr<Function>>(module, "Function")
      .def_property_readonly(
          "inputs", [](const Function& self) { return Copy(self.inputs()); })
      .def_property_readonly(
          "outputs", [](const Function& self) { return Copy(self.outputs()); })
      .def_property_readonly("num_results", &Function::num_results)
      .def_property_readonly("ordered", &Function::ordered)
      .def("__repr__", &Function::Signature)
      .def("__hash__",
           [](const Function& self) {
             return py::hash(py::str(self.Signature()));
           })
      .def(
          "__eq__",
          [](const Function& self, const Function& other) {
            return self.Signature() == other.Signature();
          },
          py::is_operator())
      .def(
          "publish",
          [](const Function& self) { return Publish(self.shared_from_this()); })
      .def_static(
          "named",
          [](std::string_view name) { return Bindable(FindFunction(name)); })
      .def("forward", &Forward)
      .def("forward_to", &ForwardTo)
      .def("forward_into", &ForwardInto)
      .def("with_residuals",
           [](const Function& self) { return Bindable(self.WithResiduals()); })
      .def("batched",
           [](const Function& self, const std::vector<bool>& batched,
              int64_t size) { return Bindable(self.Batched(batched, size)); })
      .def("primals_to_save", &Function::PrimalsToSave)
      .def("jvp", &Jvp)
      .def("vjp", &Vjp);
  py::class_<ReduceFunction, Function, std::shared_ptr<ReduceFunction>>(
      module, "ReduceFunction")
      .def_static("binary", &BinaryReduce)
      .def_static("aligned", &AlignedReduce)
      .def("relabelled", [](const ReduceFunction& self, bool has_out_map) {
        return std::make_shared<ReduceFunction>(
            internal::Relabelled(self.spec(), has_out_map));
      });
  module.def("run_compiled_call", &RunCall);
  module.def("waits_for_gpu", &WaitsForGpu);
}

}  // namespace edgefold::bindings
