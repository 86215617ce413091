#include <pybind11/stl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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
  void* const stream = AsStream(pair[0].cast<uintptr_t>());
  if (pair[1].is_none()) return Context().WithStream(stream);
  return Context().WithStream(
      stream, [allocate = py::handle(pair[1])](int64_t bytes) {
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
  module.def("waiting_on_release", [](const Array& array) {
    const bool is_on_gpu = array.device().device_type == kDLCUDA ||
                           array.device().device_type == kDLCUDAManaged;
    return is_on_gpu && internal::HasGpuSupport()
               ? Gpu<GpuRuntime>().waiting_on_release(array)
               : array;
  });
  module.def("set_library_folders", [](std::vector<std::string> folders) {
    if (internal::HasGpuSupport())
      Gpu<GpuRuntime>().set_library_folders(std::move(folders));
  });
  module.def(
      "set_gpu_variants",
      [](bool orders_rows, bool merges_scratch) {
        internal::gpu_variants.orders_rows = orders_rows;
        internal::gpu_variants.merges_scratch = merges_scratch;
      },
      py::kw_only(), py::arg("orders_rows") = true,
      py::arg("merges_scratch") = true);
  module.def("cusparse_calls",
             [] { return internal::gpu_routes.cusparse_calls.load(); });
  module.def("generated_passes",
             [] { return internal::gpu_routes.generated_passes.load(); });
  module.def("interpreted_passes",
             [] { return internal::gpu_routes.interpreted_passes.load(); });
}

}  // namespace edgefold::bindings
