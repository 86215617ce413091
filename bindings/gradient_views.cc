#include "bindings/gradient_views.h"

#include <dlpack/dlpack.h>

#include <algorithm>

#include "bindings/arrays.h"
#include "bindings/gil.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;

// Null if the type has none.
DLPackDLTensorFromPyObjectNoSync ViewerOf(py::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const py::object capsule =
      py::getattr(type, "__dlpack_c_exchange_api__", py::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* api = static_cast<const DLPackExchangeAPI*>(
      PyCapsule_GetPointer(capsule.ptr(), kName));
  if (api->header.version.major != DLPACK_MAJOR_VERSION) return nullptr;
  return api->dltensor_from_py_object_no_sync;
}

}  // namespace

GradientViews GradientViews::Import(const py::list& exported) {
  GradientViews result;
  result.views.reserve(exported.size());
  result.imported.reserve(exported.size());
  for (const py::handle gradient : exported) {
    std::optional<TensorView>& view = result.views.emplace_back();
    if (gradient.is_none()) continue;
    view = result.imported.emplace_back(ImportArray(gradient));
  }
  return result;
}

std::optional<GradientViews> GradientViews::Borrow(const py::list& arrays,
                                                   py::handle needs_copy) {
  GradientViews result{{}, {}, py::tuple(arrays)};
  result.views.reserve(arrays.size());
  std::vector<const std::byte*> starts;
  starts.reserve(arrays.size());
  py::handle type;
  DLPackDLTensorFromPyObjectNoSync viewer = nullptr;
  for (const py::handle array : result.borrowed) {
    std::optional<TensorView>& view = result.views.emplace_back();
    if (array.is_none()) continue;
    if (!type.is(py::type::handle_of(array))) {
      type = py::type::handle_of(array);
      viewer = ViewerOf(type);
    }
    DLTensor tensor;
    if (viewer == nullptr || viewer(array.ptr(), &tensor) != 0) {
      PyErr_Clear();
      return std::nullopt;
    }
    if (tensor.device.device_type != kDLCPU ||
        tensor.dtype.code == kDLComplex) {
      return std::nullopt;
    }
    const TensorView& own = view.emplace(tensor);
    const bool is_dense = own.size() > 1 && own.IsContiguous();
    if (!is_dense && CallPython(needs_copy, array).cast<bool>())
      return std::nullopt;
    if (own.size() > 0) starts.push_back(own.data());
  }
  std::ranges::sort(starts);
  if (std::ranges::adjacent_find(starts) != starts.end()) return std::nullopt;
  return result;
}

}  // namespace edgefold::bindings
