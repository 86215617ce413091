#include "bindings/gil.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "bindings/module.h"
#include "bindings/thread_exit.h"

namespace edgefold::bindings {
namespace {

namespace py = pybind11;

// This thread's state while it has released the GIL, and otherwise null.
// PyGILState_Ensure could find it too, but crashes once Python has shut down.
thread_local PyThreadState* released = nullptr;

using Clock = std::chrono::steady_clock;
std::atomic<std::thread::id> exiting_thread;
std::atomic<Clock::time_point> end_of_hold;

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

// A daemon thread that calls us in a loop also runs its framework's code, and
// PyTorch aborts if shutdown finds a thread there, even just freeing a tensor.
// So from now on, other threads wait in our calls, where that is safe. They
// wait only a second, since a later exit handler may need them to finish.
void HoldDaemonThreads() {
  end_of_hold = Clock::now() + std::chrono::seconds(1);
  exiting_thread = std::this_thread::get_id();
  const ReleasedGil unlocked;  // Lets them reach their next call.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

}  // namespace

ReleasedGil::ReleasedGil(bool interruptible)
    : interrupts_(interruptible ? RunSignalHandlers : nullptr),
      state_(PyEval_SaveThread()) {
  released = state_;
}

ReleasedGil::~ReleasedGil() {
  const std::thread::id exiting = exiting_thread;
  if (exiting != std::thread::id() && exiting != std::this_thread::get_id()) {
    std::this_thread::sleep_until(end_of_hold.load());
  }
  TakeGil(state_);
}

HeldGil::HeldGil() : state_(released) {
  if (state_ != nullptr) TakeGil(state_);
}

HeldGil::~HeldGil() {
  if (state_ != nullptr) released = PyEval_SaveThread();
}

void BindGil(py::module_& module) {
  module.def("hold_daemon_threads", &HoldDaemonThreads);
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
