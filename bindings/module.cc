#include "bindings/module.h"

#include <malloc.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <exception>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "kernels/context.h"
#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/errors.h"
#include "kernels/reduce.h"
#include "kernels/runtime/threads.h"
#include "kernels/system/pages.h"
#include "kernels/topology/graph_directory.h"

namespace edgefold::bindings {
namespace {

void TranslateErrors(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(std::move(thrown));
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const std::system_error& error) {
    pybind11::set_error(PyExc_OSError, pybind11::make_tuple(
                                           error.code().value(), error.what()));
  }
}

void EmptyCache() {
  const ReleasedGil unlocked;
  internal::DropKeptGraphs();
  internal::ReleaseSparePages();
  malloc_trim(0);  // Blocks of less than 1 MiB come from malloc.
}

void BindRuntime(pybind11::module_& module) {
  module.def("empty_cache", &EmptyCache);
  module.def("set_num_threads", &SetNumThreads);
  module.def("get_num_threads", &GetNumThreads);
  module.def("share_openmp_with", &internal::ShareOpenMpWith);
  module.def("simd_target", &SimdTarget);
  module.def("simd_targets", &internal::cpu::SimdTargets);
  module.def("set_simd_target", [](const std::optional<std::string>& name) {
    internal::cpu::ForceSimdTarget(name.value_or(""));
  });
  module.def("copied_bytes", &internal::cpu::CopiedBytes);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
PYBIND11_MODULE(_core, module) {
  pybind11::register_local_exception_translator(TranslateErrors);
  BindArrays(module);
  BindGraphs(module);
  BindSampling(module);
  BindFunctions(module);
  BindKnownFunctions(module);
  BindAttention(module);
  BindFold(module);
  BindMpi(module);
  BindRuntime(module);
  BindGil(module);
  BindGpu(module);
  BindXla(module);
}

}  // namespace edgefold::bindings
