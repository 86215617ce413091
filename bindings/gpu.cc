#include <cstdint>
#include <memory>
#include <string_view>

#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/module.h"
#include "kernels/device.h"
#include "kernels/runtime/gpu_runtime.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;
using internal::Gpu;
using internal::GpuRuntime;

void* AsStream(uintptr_t handle) {
  return reinterpret_cast<void*>(handle);  // NOLINT(performance-no-int-to-ptr)
}

// A framework's deleter would take the GIL by itself, even as Python shuts
// down.
void FreeWithGil(const Array* array) {
  const HeldGil locked;
  delete array;
}

}  // namespace

Context ContextOf(py::handle queue) {
  if (queue.is_none()) return {};
  const auto pair = queue.cast<py::tuple>();
  return Context().WithStream(
      AsStream(pair[0].cast<uintptr_t>()),
      [allocate = py::handle(pair[1])](int64_t bytes) {
        const HeldGil locked;
        const std::shared_ptr<Array> array(
            new Array(ImportArray(CallPython(allocate, bytes))), FreeWithGil);
        return std::shared_ptr<void>(array, array->data());
      });
}

void BindGpu(py::module_& module) {
  module.def("has_cuda", &internal::HasGpuSupport);
  module.def("parse_device", [](std::string_view name) {
    return internal::ParseDevice(name).name();
  });
  module.def("synchronize", &Synchronize, py::call_guard<ReleasedGil>());
  module.def("order_streams",
             [](std::string_view device, uintptr_t first, uintptr_t then) {
               Gpu<GpuRuntime>().order_streams(internal::ParseDevice(device),
                                               AsStream(first), AsStream(then));
             });
  module.def("cusparse_calls",
             [] { return Gpu<GpuRuntime>().cusparse_calls(); });
}

}  // namespace edgefold::bindings
