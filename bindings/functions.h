#ifndef EDGEFOLD_BINDINGS_FUNCTIONS_H_
#define EDGEFOLD_BINDINGS_FUNCTIONS_H_

#include <pybind11/pybind11.h>

#include <memory>

#include "autograd/function.h"

namespace edgefold::bindings {

// Python has no const, and a Function has no method that changes it.
inline std::shared_ptr<internal::Function> Bindable(
    const internal::FunctionPtr& function) {
  return std::const_pointer_cast<internal::Function>(function);
}

void BindFunctions(pybind11::module_& module);

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_FUNCTIONS_H_
