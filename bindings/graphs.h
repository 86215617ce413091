#ifndef EDGEFOLD_BINDINGS_GRAPHS_H_
#define EDGEFOLD_BINDINGS_GRAPHS_H_

#include <pybind11/pybind11.h>

namespace edgefold::bindings {

void BindGraphs(pybind11::module_& module);

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_GRAPHS_H_
