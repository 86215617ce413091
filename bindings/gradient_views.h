#ifndef EDGEFOLD_BINDINGS_GRADIENT_VIEWS_H_
#define EDGEFOLD_BINDINGS_GRADIENT_VIEWS_H_

#include <pybind11/pybind11.h>

#include <optional>
#include <vector>

#include "kernels/array.h"
#include "kernels/tensor.h"

namespace edgefold::bindings {

// A list of gradients, some of which may be None, and what keeps them alive.
struct GradientViews {
  // From DLPack capsules or producers.
  static GradientViews Import(const pybind11::list& exported);

  // Reads arrays by DLPack's C exchange API, which is several times as fast as
  // capsules. It gives nothing, and the caller must use Import, if:
  // - an array is complex or on a GPU, as that API knows of no lazy conjugation
  //   and no streams;
  // - two arrays start at one address;
  // - `needs_copy(array)` is true. That is asked only of strided arrays and
  //   single elements, as no other can be expanded or lazily negated.
  static std::optional<GradientViews> Borrow(const pybind11::list& arrays,
                                             pybind11::handle needs_copy);

  std::vector<std::optional<TensorView>> views;
  std::vector<Array> imported;
  pybind11::tuple borrowed;
};

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_GRADIENT_VIEWS_H_
