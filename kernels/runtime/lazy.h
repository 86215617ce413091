#ifndef EDGEFOLD_KERNELS_RUNTIME_LAZY_H_
#define EDGEFOLD_KERNELS_RUNTIME_LAZY_H_

#include <atomic>
#include <memory>

namespace edgefold::internal {

// A value that is built on first use. Racing threads each build it, and one
// copy is kept. There is no lock, since a forked child could wait for ever on
// one that a thread of its parent held.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  template <class Build>
  const T& Get(const Build& build) const {
    const T* known = value_.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    std::unique_ptr<const T> built(new T(build()));  // T need not be movable.
    if (!value_.compare_exchange_strong(known, built.get())) return *known;
    return *built.release();
  }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

// A Lazy value for each of a few keys, in a list that only grows.
template <class Key, class T>
class LazyMap {
 public:
  template <class Build>
  const T& Get(const Key& key, const Build& build) const {
    for (const Lazy<Entry>* link = &first_;;) {
      const Entry& entry = link->Get([&] { return Entry{key, build(), {}}; });
      if (entry.key == key) return entry.value;
      link = &entry.next;
    }
  }

 private:
  struct Entry {
    Key key;
    T value;
    Lazy<Entry> next;
  };

  Lazy<Entry> first_;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_LAZY_H_
