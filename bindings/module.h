// What the source files of edgefold._core need from each other.

#ifndef EDGEFOLD_BINDINGS_MODULE_H_
#define EDGEFOLD_BINDINGS_MODULE_H_

#include <pybind11/pybind11.h>

#include <memory>

#include "autograd/function.h"
#include "kernels/context.h"

namespace edgefold::bindings {

// Each adds the names of one source file to the module.
void BindAttention(pybind11::module_& module);
void BindFold(pybind11::module_& module);
void BindFunctions(pybind11::module_& module);
void BindGil(pybind11::module_& module);
void BindGpu(pybind11::module_& module);
void BindGraphs(pybind11::module_& module);
void BindKnownFunctions(pybind11::module_& module);
void BindMpi(pybind11::module_& module);
void BindSampling(pybind11::module_& module);
void BindXla(pybind11::module_& module);

// Python has no const, and a Function has no method that changes it.
inline std::shared_ptr<internal::Function> Bindable(
    const internal::FunctionPtr& function) {
  return std::const_pointer_cast<internal::Function>(function);
}

// `queue` is None, or a framework's stream and its allocator: a function from a
// number of bytes to a DLPack capsule, or None. It must outlive the result.
Context ContextOf(pybind11::handle queue);

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_MODULE_H_
