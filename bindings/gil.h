// Releasing the GIL, taking it back, and calling Python code. Use these in
// place of pybind11's own, which abort the process if a daemon thread is inside
// them when the program ends (see thread_exit.h).
//
//   const ImportedArrays imported(inputs);
//   const ReleasedGil unlocked;
//   return function.Forward(Context(), graph, imported.views);

#ifndef EDGEFOLD_BINDINGS_GIL_H_
#define EDGEFOLD_BINDINGS_GIL_H_

#include <pybind11/pybind11.h>

#include <utility>

#include "kernels/system/interrupts.h"

namespace edgefold::bindings {

// Releases the GIL for its lifetime. It also serves as a pybind11::call_guard.
class ReleasedGil {
 public:
  // If `interruptible`, a long loop runs Python's signal handlers now and then,
  // and stops if one raises, as Ctrl-C's does. Work that other ranks wait for
  // must not be interruptible.
  explicit ReleasedGil(bool interruptible = false);
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  internal::InterruptCheck interrupts_;
  PyThreadState* state_;
};

// Holds the GIL for its lifetime, on a thread that Python called us on. It does
// nothing unless a ReleasedGil has released it.
class HeldGil {
 public:
  HeldGil();
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil();

 private:
  PyThreadState* state_;
};

// `keywords` is a dict, or null.
pybind11::object ApplyPython(pybind11::handle callable,
                             const pybind11::tuple& arguments,
                             pybind11::handle keywords = {});

// Python code gives up the GIL every few milliseconds, and takes it back.
template <class... Arguments>
pybind11::object CallPython(pybind11::handle callable,
                            Arguments&&... arguments) {
  return ApplyPython(
      callable, pybind11::make_tuple(std::forward<Arguments>(arguments)...));
}

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_GIL_H_
