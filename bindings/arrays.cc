#include "bindings/arrays.h"

#include <pybind11/stl.h>

#include <bit>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "bindings/gil.h"
#include "bindings/thread_exit.h"
#include "kernels/errors.h"
#include "kernels/runtime/shared_memory.h"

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
  // A producer's deleter may give up the GIL, or ask for it.
  std::shared_ptr<Managed> owner(tensor, [](Managed* owned) {
    if (owned->deleter == nullptr) return;
    CallWithoutThreadExit([owned] { owned->deleter(owned); });
  });
  if constexpr (std::is_same_v<Managed, DLManagedTensor>) {
    return {tensor->dl_tensor, std::move(owner)};
  } else {
    return {*tensor, std::move(owner)};
  }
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

Array CopyWithoutGil(const Array& array, Device device) {
  const ReleasedGil unlocked(/*interruptible=*/true);
  return CopyTo(array, device);
}

py::object Export(const Array& array, py::handle /*stream*/,
                  std::optional<IntPair> max_version,
                  std::optional<IntPair> device, std::optional<bool> copy) {
  const bool moves = device && device != DeviceOf(array);
  if (moves && device != IntPair(kDLCPU, 0)) {
    throw py::buffer_error(
        "an array is exported only to its own device or the cpu");
  }
  if (moves && copy == false) {
    throw py::buffer_error("this array cannot reach the cpu without a copy");
  }
  const bool copies = moves || copy == true;
  const Array exported =
      copies
          ? CopyWithoutGil(array, moves ? Device() : internal::DeviceOf(array))
          : array;
  if (max_version && max_version->first >= DLPACK_MAJOR_VERSION) {
    DLManagedTensorVersioned* const tensor = exported.ToDLPack();
    if (copies) tensor->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
    return Encapsulate(tensor);
  }
  if (exported.read_only()) {
    throw py::buffer_error("a read-only array needs DLPack version 1 or later");
  }
  return Encapsulate(exported.ToLegacyDLPack());
}

// NumPy has no bfloat16 of its own, so that crosses as uint16.
Array WithType(const Array& array, DType dtype) {
  if (array.dtype().bits != dtype.bits) {
    Fail<TypeError>(array.dtype().name(), " cannot be viewed as ",
                    dtype.name());
  }
  return {internal::Reinterpreted(array, dtype, array.shape(), array.strides()),
          std::make_shared<Array>(array)};
}

py::object CapsuleOf(py::handle producer) {
  py::object capsule = py::none();
  if (py::hasattr(producer, "__dlpack__")) {
    const py::object method = producer.attr("__dlpack__");
    try {
      const py::dict keywords(py::arg("max_version") =
                                  IntPair(DLPACK_MAJOR_VERSION, 0));
      capsule = ApplyPython(method, py::tuple(), keywords);
    } catch (const py::error_already_set& error) {
      // Producers from before DLPack 1 do not know the keyword.
      if (!error.matches(PyExc_TypeError)) throw;
      capsule = CallPython(method);
    }
  }
  if (!PyCapsule_CheckExact(capsule.ptr())) {
    Fail<TypeError>("expected a DLPack capsule or producer, but got ",
                    Py_TYPE(producer.ptr())->tp_name);
  }
  return capsule;
}

const char* BufferFormat(DType dtype) {
  const int size = std::countr_zero(static_cast<unsigned>(dtype.size()));
  constexpr const char* kFormats[][5] = {
      /*kDLInt*/ {"b", "h", "i", "l"},
      /*kDLUInt*/ {"B", "H", "I", "L"},
      /*kDLFloat*/ {nullptr, "e", "f", "d"},
      {},
      {},
      /*kDLComplex*/ {nullptr, nullptr, nullptr, "Zf", "Zd"},
      /*kDLBool*/ {"?"}};
  return dtype.code <= kDLBool && size < 5 ? kFormats[dtype.code][size]
                                           : nullptr;
}

Shape ByteStrides(const Array& array) {
  Shape strides = array.strides();
  for (int64_t& stride : strides) stride *= array.dtype().size();
  return strides;
}

// pybind11 itself raises if a consumer asks for a layout that the array lacks.
py::buffer_info BufferOf(const Array& array) {
  internal::CheckOnCpu(array, "a buffer");
  const char* format = BufferFormat(array.dtype());
  if (format == nullptr) {
    throw py::buffer_error("the buffer protocol has no " +
                           array.dtype().name());
  }
  return {array.data(),     array.dtype().size(),
          format,           std::ssize(array.shape()),
          array.shape(),    ByteStrides(array),
          array.read_only()};
}

Array AsReadOnly(const Array& array) {
  return {TensorView(array.data(), array.dtype(), array.shape(),
                     array.strides(), true)
              .On(internal::DeviceOf(array)),
          std::make_shared<Array>(array)};
}

}  // namespace

Array ImportArray(py::handle exported) {
  PyObject* object = exported.ptr();
  if (!PyCapsule_CheckExact(object)) {
    if (py::isinstance<Array>(exported)) return exported.cast<Array>();
    return ImportArray(CapsuleOf(exported));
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

ImportedArrays::ImportedArrays(const py::list& exported) {
  arrays.reserve(exported.size());
  for (const py::handle array : exported) arrays.push_back(ImportArray(array));
  views.assign(arrays.begin(), arrays.end());
}

py::object LegacyCapsuleOf(const Array& array) {
  return Encapsulate(array.ToLegacyDLPack());
}

void BindArrays(py::module_& module) {
  module.def("check_dtype",
             [](std::string_view name, std::string_view argument) {
               internal::ParseDType(name, argument);
             });
  module.def("create_shared_memory", &internal::CreateSharedMemory);
  py::class_<Array>(module, "Array", py::buffer_protocol())
      .def(py::init(&ImportArray))
      .def_static(
          "_empty",
          [](Shape shape, std::string_view dtype, std::string_view device) {
            internal::CheckAxes(std::ssize(shape));
            return Array::Empty(std::move(shape),
                                internal::ParseDType(dtype, "dtype"),
                                internal::ParseDevice(device));
          },
          py::arg(), py::arg(), py::arg() = "cpu")
      .def("_copy_to",
           [](const Array& array, std::string_view device) {
             return CopyWithoutGil(array, internal::ParseDevice(device));
           })
      .def_property_readonly("_address",
                             [](const Array& array) {
                               return reinterpret_cast<uintptr_t>(array.data());
                             })
      .def_static("_map",
                  [](int descriptor, Shape shape, std::string_view dtype) {
                    return internal::MapSharedMemory(
                        descriptor, std::move(shape),
                        internal::ParseDType(dtype, "dtype"));
                  })
      .def_buffer(&BufferOf)
      .def_property_readonly(
          "_dtype", [](const Array& array) { return array.dtype().name(); })
      .def_property_readonly(
          "shape",
          [](const Array& array) { return py::tuple(py::cast(array.shape())); })
      .def_property_readonly("strides",
                             [](const Array& array) {
                               return py::tuple(py::cast(ByteStrides(array)));
                             })
      .def_property_readonly("nbytes",
                             [](const Array& array) {
                               return array.size() * array.dtype().size();
                             })
      .def("_view",
           [](const Array& array, std::string_view dtype) {
             return WithType(array, internal::ParseDType(dtype, "dtype"));
           })
      .def_property_readonly("_read_only", &Array::read_only)
      .def("_as_read_only", &AsReadOnly)
      .def("_legacy_capsule", &LegacyCapsuleOf)
      .def("__dlpack_device__", &DeviceOf)
      .def("__dlpack__", &Export, py::kw_only(), py::arg("stream") = py::none(),
           py::arg("max_version") = py::none(),
           py::arg("dl_device") = py::none(), py::arg("copy") = py::none());
}

}  // namespace edgefold::bindings
