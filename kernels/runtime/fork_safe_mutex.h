#ifndef EDGEFOLD_KERNELS_RUNTIME_FORK_SAFE_MUTEX_H_
#define EDGEFOLD_KERNELS_RUNTIME_FORK_SAFE_MUTEX_H_

#include <pthread.h>

#include <mutex>

namespace edgefold::internal {

// Returns the one mutex of `Owner`. fork() waits for it, so a child never finds
// it locked. Hold it briefly, and take no other mutex while holding it.
template <class Owner>
std::mutex& ForkSafeMutex() {
  static auto* const mutex = [] {
    const auto unlock = [] { ForkSafeMutex<Owner>().unlock(); };
    pthread_atfork([] { ForkSafeMutex<Owner>().lock(); }, unlock, unlock);
    return new std::mutex();  // Never destroyed: it is used until exit.
  }();
  return *mutex;
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_FORK_SAFE_MUTEX_H_
