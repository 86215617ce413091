#ifndef EDGEFOLD_BINDINGS_THREAD_EXIT_H_
#define EDGEFOLD_BINDINGS_THREAD_EXIT_H_

namespace edgefold::bindings {

// Calls `function`, which must not throw. If that ends the thread with
// pthread_exit, the thread sleeps for ever instead, and none of the caller's
// destructors run.
//
// Once Python has begun to shut down, that is how versions up to 3.13 end a
// daemon thread that asks for the GIL. Unwinding our frames would abort in any
// destructor, or free Python objects without the GIL. Later versions put the
// thread to sleep themselves.
void CallWithoutThreadExit(void (*function)(const void*), const void* argument);

template <class Function>
void CallWithoutThreadExit(const Function& function) {
  CallWithoutThreadExit(
      [](const void* own) { (*static_cast<const Function*>(own))(); },
      &function);
}

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_THREAD_EXIT_H_
