// The short way to a small call. Python would take longer to describe its
// operands, and to find their Function, than the kernel takes to run.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/module.h"
#include "kernels/topology/topology.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;
using internal::ArraySpec;
using internal::FunctionPtr;

bool Fits(const Graph& graph, const ArraySpec& spec, const TensorView& view) {
  return view.dtype() == spec.dtype && view.device().device_type == kDLCPU &&
         view.ndim() == spec.features.size() + 1 &&
         view.shape()[0] == graph.topology().Count(spec.axis) &&
         std::ranges::equal(std::span(view.shape()).subspan(1), spec.features);
}

// The Functions that one op has lately used, each for other shapes or types.
// The GIL guards the list.
class KnownFunctions {
 public:
  void Add(FunctionPtr function) {
    constexpr size_t kMost = 32;
    if (std::ranges::count(functions_, function) > 0) return;
    if (functions_.size() == kMost) functions_.erase(functions_.begin());
    functions_.push_back(std::move(function));
  }

  // Runs the one that fits, and gives its result to `adopt` as a capsule. If
  // none does, it returns None, and the caller must find out why.
  py::object Run(const Graph& graph, const py::list& inputs,
                 py::handle adopt) const {
    const ImportedArrays imported(inputs);
    const auto found = std::ranges::find_if(functions_, [&](const auto& known) {
      return std::ranges::equal(known->inputs(), imported.views,
                                std::bind_front(Fits, std::cref(graph)));
    });
    if (found == functions_.end()) return py::none();
    const std::vector<Array> outputs = [&, function = *found] {
      const ReleasedGil unlocked(/*interruptible=*/!function->ordered());
      return function->Forward(Context(), graph, imported.views);
    }();
    return CallPython(adopt, LegacyCapsuleOf(outputs.front()));
  }

 private:
  std::vector<FunctionPtr> functions_;
};

}  // namespace

void BindKnownFunctions(py::module_& module) {
  py::class_<KnownFunctions>(module, "KnownFunctions")
      .def(py::init())
      .def("add", &KnownFunctions::Add)
      .def("run", &KnownFunctions::Run);
}

}  // namespace edgefold::bindings
