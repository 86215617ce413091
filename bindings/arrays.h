// Arrays cross to and from Python as DLPack capsules.

#ifndef EDGEFOLD_BINDINGS_ARRAYS_H_
#define EDGEFOLD_BINDINGS_ARRAYS_H_

#include <pybind11/pybind11.h>

#include <optional>

#include "kernels/array.h"

namespace edgefold::bindings {

// From a bound Array, or from a capsule of either kind, which it consumes.
Array ImportArray(pybind11::handle exported);
std::optional<Array> ImportArrayOrNone(pybind11::handle exported);

void BindArrays(pybind11::module_& module);

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_ARRAYS_H_
