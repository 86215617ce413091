#ifndef EDGEFOLD_BINDINGS_ATTENTION_H_
#define EDGEFOLD_BINDINGS_ATTENTION_H_

#include <pybind11/pybind11.h>

namespace edgefold::bindings {

void BindAttention(pybind11::module_& module);

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_ATTENTION_H_
