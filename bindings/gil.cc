#include "bindings/gil.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "bindings/thread_exit.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;

// This thread's state while it has released the GIL, and otherwise null.
// PyGILState_Ensure could find it too, but crashes once Python has shut down.
thread_local PyThreadState* released = nullptr;

void TakeGil(PyThreadState* state) {
  CallWithoutThreadExit([state] { PyEval_RestoreThread(state); });
  released = nullptr;
}

void RunSignalHandlers() {
  // Python runs them only on the main thread, so no other waits for the GIL.
  if (syscall(SYS_gettid) != getpid()) return;
  const HeldGil locked;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

ReleasedGil::ReleasedGil(bool interruptible)
    : interrupts_(interruptible ? RunSignalHandlers : nullptr),
      state_(PyEval_SaveThread()) {
  released = state_;
}

ReleasedGil::~ReleasedGil() { TakeGil(state_); }

HeldGil::HeldGil() : state_(released) {
  if (state_ != nullptr) TakeGil(state_);
}

HeldGil::~HeldGil() {
  if (state_ != nullptr) released = PyEval_SaveThread();
}

py::object ApplyPython(py::handle callable, const py::tuple& arguments,
                       py::handle keywords) {
  PyObject* result = nullptr;
  CallWithoutThreadExit([&] {
    result = PyObject_Call(callable.ptr(), arguments.ptr(), keywords.ptr());
  });
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

}  // namespace edgefold::bindings
