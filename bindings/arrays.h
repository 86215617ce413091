// Arrays cross to and from Python as DLPack capsules.

#ifndef EDGEFOLD_BINDINGS_ARRAYS_H_
#define EDGEFOLD_BINDINGS_ARRAYS_H_

#include <pybind11/pybind11.h>

#include <vector>

#include "kernels/array.h"

namespace edgefold::bindings {

// From a bound Array, a producer, or a capsule of either kind, which it
// consumes.
Array ImportArray(pybind11::handle exported);

// Owns the arrays, so that their deleters run with the GIL held.
struct ImportedArrays {
  explicit ImportedArrays(const pybind11::list& exported);

  std::vector<Array> arrays;
  std::vector<TensorView> views;
};

pybind11::object LegacyCapsuleOf(const Array& array);

void BindArrays(pybind11::module_& module);

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_ARRAYS_H_
