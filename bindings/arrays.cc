#include "bindings/arrays.h"

#include <pybind11/stl.h>

#include <memory>
#include <string>
#include <utility>

#include "kernels/errors.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;
using internal::Fail;
using IntPair = std::pair<int, int>;

// A consumer takes ownership by renaming the capsule.
template <class Managed>
struct CapsuleNames;
template <>
struct CapsuleNames<DLManagedTensor> {
  static constexpr const char* kFresh = "dltensor";
  static constexpr const char* kUsed = "used_dltensor";
};
template <>
struct CapsuleNames<DLManagedTensorVersioned> {
  static constexpr const char* kFresh = "dltensor_versioned";
  static constexpr const char* kUsed = "used_dltensor_versioned";
};

// Null unless the capsule is of this kind and has not been consumed.
template <class Managed>
Managed* Peek(PyObject* capsule) {
  const char* name = CapsuleNames<Managed>::kFresh;
  if (PyCapsule_IsValid(capsule, name) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, name));
}

template <class Managed>
Array Consume(PyObject* capsule, Managed* tensor) {
  PyCapsule_SetName(capsule, CapsuleNames<Managed>::kUsed);
  return Array::FromDLPack(tensor);
}

template <class Managed>
py::object Encapsulate(Managed* tensor) {
  const auto drop = [](PyObject* capsule) {
    if (Managed* unused = Peek<Managed>(capsule)) {
      const py::error_scope keep_pending_error;
      unused->deleter(unused);
    }
  };
  PyObject* capsule =
      PyCapsule_New(tensor, CapsuleNames<Managed>::kFresh, drop);
  if (capsule == nullptr) {
    tensor->deleter(tensor);
    throw py::error_already_set();
  }
  return py::reinterpret_steal<py::object>(capsule);
}

IntPair DeviceOf(const Array& array) {
  return {array.device().device_type, array.device().device_id};
}

py::object Export(const Array& array, py::handle /*stream*/,
                  std::optional<IntPair> max_version,
                  std::optional<IntPair> device, std::optional<bool> copy) {
  if (copy.value_or(false) || (device && device != DeviceOf(array))) {
    throw py::buffer_error("this array is exported only where it is, uncopied");
  }
  if (max_version && max_version->first >= DLPACK_MAJOR_VERSION) {
    return Encapsulate(array.ToDLPack());
  }
  if (array.read_only()) {
    throw py::buffer_error("a read-only array needs DLPack version 1 or later");
  }
  return Encapsulate(array.ToLegacyDLPack());
}

// NumPy has no bfloat16 of its own, so that crosses as uint16.
Array WithType(const Array& array, DType dtype) {
  internal::CheckOnCpu(array, "the array");
  if (array.dtype().bits != dtype.bits) {
    Fail<TypeError>(array.dtype().name(), " cannot be viewed as ",
                    dtype.name());
  }
  return {TensorView(array.data(), dtype, array.shape(), array.strides(),
                     array.read_only()),
          std::make_shared<Array>(array)};
}

}  // namespace

Array ImportArray(py::handle exported) {
  PyObject* object = exported.ptr();
  if (!PyCapsule_CheckExact(object)) {
    if (py::isinstance<Array>(exported)) return exported.cast<Array>();
    Fail<TypeError>("expected a DLPack capsule, but got ",
                    Py_TYPE(object)->tp_name);
  }
  if (auto* tensor = Peek<DLManagedTensor>(object)) {
    return Consume(object, tensor);
  }
  if (auto* tensor = Peek<DLManagedTensorVersioned>(object)) {
    return Consume(object, tensor);
  }
  const char* name = PyCapsule_GetName(object);
  Fail(
      "expected a DLPack capsule that has not been consumed, but got one "
      "named '",
      name == nullptr ? "" : name, "'");
}

std::optional<Array> ImportArrayOrNone(py::handle exported) {
  if (exported.is_none()) return std::nullopt;
  return ImportArray(exported);
}

void BindArrays(py::module_& module) {
  py::class_<Array>(module, "Array")
      .def(py::init(&ImportArray))
      .def_property_readonly(
          "dtype", [](const Array& array) { return array.dtype().name(); })
      .def("as_bfloat16",
           [](const Array& array) { return WithType(array, kBFloat16); })
      .def("as_uint16",
           [](const Array& array) { return WithType(array, {kDLUInt, 16}); })
      .def("legacy_capsule",
           [](const Array& array) {
             return Encapsulate(array.ToLegacyDLPack());
           })
      .def("__dlpack_device__", &DeviceOf)
      .def("__dlpack__", &Export, py::kw_only(), py::arg("stream") = py::none(),
           py::arg("max_version") = py::none(),
           py::arg("dl_device") = py::none(), py::arg("copy") = py::none());
}

}  // namespace edgefold::bindings
