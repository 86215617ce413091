#ifndef EDGEFOLD_KERNELS_RUNTIME_OUT_OF_MEMORY_H_
#define EDGEFOLD_KERNELS_RUNTIME_OUT_OF_MEMORY_H_

#include <new>
#include <stdexcept>
#include <string>

namespace edgefold::internal {

// A std::bad_alloc that says what was asked for, and where.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& text) : text_(text) {}
  const char* what() const noexcept override { return text_.what(); }

 private:
  std::runtime_error text_;  // Unlike a string, it is copied without throwing.
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_OUT_OF_MEMORY_H_
