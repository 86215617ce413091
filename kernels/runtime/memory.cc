#include "kernels/runtime/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "kernels/errors.h"
#include "kernels/system/pages.h"

namespace edgefold::internal {
namespace {

constexpr size_t kSmallestMapped = size_t{1} << 20;

constexpr size_t RoundUp(size_t value, size_t step) {
  return (value + step - 1) / step * step;
}

}  // namespace

void Deallocate::operator()(void* block) const noexcept {
  if (capacity < kSmallestMapped) {
    std::free(block);
  } else {
    FreePages(block, capacity);
  }
}

void AdviseHugePages(std::byte* memory, int64_t bytes) {
  if (std::cmp_less(bytes, 2 * kHugePage)) return;
  const auto address = reinterpret_cast<uintptr_t>(memory);
  const size_t lead = RoundUp(address, kHugePage) - address;
  madvise(memory + lead, (bytes - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

Buffer<std::byte> AllocateBytes(int64_t count, int64_t element_size) {
  int64_t bytes = 0;
  if (count < 0 || __builtin_mul_overflow(count, element_size, &bytes)) {
    Fail<OutOfMemory>("no memory can hold ", count, " elements of ",
                      element_size, " bytes");
  }
  size_t capacity = RoundUp(std::max<int64_t>(bytes, 1), kCacheLine);
  void* block = nullptr;
  if (capacity < kSmallestMapped) {
    block = std::aligned_alloc(kCacheLine, capacity);
  } else {
    // Coarse sizes let minibatches of similar size share blocks.
    capacity =
        RoundUp(capacity, capacity < 4 * kHugePage ? kHugePage / 8 : kHugePage);
    block = AllocatePages(capacity);
  }
  if (block == nullptr) {
    Fail<OutOfMemory>("out of memory: cannot allocate ", bytes, " bytes");
  }
  return {static_cast<std::byte*>(block), Deallocate{capacity}};
}

}  // namespace edgefold::internal
