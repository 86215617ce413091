// This file is compiled without exceptions, so that pthread_cleanup_push uses
// setjmp. A catch clause would not do: a wheel has its own copy of the
// unwinder, which aborts if the system's copy hands it a frame.

#include "bindings/thread_exit.h"

#include <pthread.h>
#include <unistd.h>

namespace edgefold::bindings {
namespace {

void SleepForEver(void* /*unused*/) {
  for (;;) pause();
}

}  // namespace

void CallWithoutThreadExit(void (*function)(const void*),
                           const void* argument) {
  pthread_cleanup_push(SleepForEver, nullptr);
  function(argument);
  pthread_cleanup_pop(0);
}

}  // namespace edgefold::bindings
