#ifndef EDGEFOLD_KERNELS_LAUNCH_RECENT_H_
#define EDGEFOLD_KERNELS_LAUNCH_RECENT_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>

namespace edgefold::internal {

// Returns build(), or what it gave lately for the same key on this thread. C++
// callers describe their op anew on each call, and this spares them the
// planning.
template <class T, class Build>
std::shared_ptr<const T> Recent(const std::string& key, const Build& build) {
  constexpr size_t kMostKept = 256;
  thread_local std::map<std::string, std::shared_ptr<const T>> kept;
  if (const auto found = kept.find(key); found != kept.end())
    return found->second;
  std::shared_ptr<const T> built(new T(build()));  // T need not be movable.
  if (kept.size() == kMostKept) kept.clear();
  kept.emplace(key, built);
  return built;
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_RECENT_H_
