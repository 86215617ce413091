// Where threads come from: the host's OpenMP runtime, else a pool of our own.
// A framework's idle OpenMP workers spin, and would compete with a second pool.

#ifndef EDGEFOLD_KERNELS_RUNTIME_THREADS_H_
#define EDGEFOLD_KERNELS_RUNTIME_THREADS_H_

#include <functional>
#include <string>

namespace edgefold::internal {

inline constexpr int kMostThreads = 1024;

// From now on, runs on the OpenMP runtime that the loaded shared library at
// `path` uses. Returns false, and changes nothing, if it uses none.
bool ShareOpenMpWith(const std::string& path);

int DefaultThreadCount();

// The default Context::Launcher.
void LaunchWorkers(int count, const std::function<void(int)>& worker);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_THREADS_H_
