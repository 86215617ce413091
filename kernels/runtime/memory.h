#ifndef EDGEFOLD_KERNELS_RUNTIME_MEMORY_H_
#define EDGEFOLD_KERNELS_RUNTIME_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>

namespace edgefold::internal {

inline constexpr int64_t kCacheLine = 64;

// A std::bad_alloc that says what was asked for, and where.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& text) : text_(text) {}
  const char* what() const noexcept override { return text_.what(); }

 private:
  std::runtime_error text_;  // Unlike a string, it is copied without throwing.
};

struct Deallocate {
  size_t capacity = 0;
  void operator()(void* block) const noexcept;
};

template <class T>
using Buffer = std::unique_ptr<T[], Deallocate>;

// Uninitialised memory, aligned to a cache line and never null. Throws
// std::bad_alloc.
Buffer<std::byte> AllocateBytes(int64_t count, int64_t element_size);

// Asks for huge pages under memory that something else allocated and that is
// about to be filled, so that each whole huge page faults only once.
void AdviseHugePages(std::byte* memory, int64_t bytes);

template <class T>
Buffer<T> Allocate(int64_t count) {
  Buffer<std::byte> bytes = AllocateBytes(count, sizeof(T));
  const Deallocate deallocate = bytes.get_deleter();
  return Buffer<T>(reinterpret_cast<T*>(bytes.release()), deallocate);
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_MEMORY_H_
