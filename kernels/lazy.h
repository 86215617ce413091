#ifndef EDGEFOLD_KERNELS_LAZY_H_
#define EDGEFOLD_KERNELS_LAZY_H_

#include <atomic>
#include <memory>
#include <mutex>

namespace edgefold::internal {

// A value that the first thread to need it builds. If building throws, the next
// caller tries again.
template <class T>
class Lazy {
 public:
  template <class Build>
  const T& Get(const Build& build) const {
    if (!ready_.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(mutex_);
      if (!value_) value_.reset(new T(build()));  // T need not be movable.
      ready_.store(true, std::memory_order_release);
    }
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const T> value_;
  mutable std::atomic<bool> ready_ = false;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAZY_H_
