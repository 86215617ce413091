// Faulting in a fresh output can take longer than the kernel that fills it. So
// large blocks sit on huge pages, and the last few freed are kept for reuse.

#include "kernels/runtime/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/errors.h"
#include "kernels/runtime/fork_safe_mutex.h"

namespace edgefold::internal {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kSmallestMapped = size_t{1} << 20;
constexpr size_t kSmallestReclaimable = size_t{32} << 20;
constexpr size_t kMostSpareBlocks = 32;

constexpr size_t RoundUp(size_t value, size_t step) {
  return (value + step - 1) / step * step;
}

// Spare blocks may take a quarter of the machine's memory. That is safe, as the
// system can reclaim those of kSmallestReclaimable bytes or more.
size_t MostSpareBytes() {
  const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::max<int64_t>(memory / 4, 0);
}

// Returns null when memory is exhausted.
void* MapHugePages(size_t capacity) {
  void* mapped = mmap(nullptr, capacity + kHugePage, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(mapped);
  const size_t lead = RoundUp(address, kHugePage) - address;
  std::byte* block = static_cast<std::byte*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(block + capacity, kHugePage - lead);
  madvise(block, capacity, MADV_HUGEPAGE);  // Advice: failure is harmless.
  return block;
}

class SpareBlocks {
 public:
  // It is never destroyed, since arrays are freed as late as interpreter exit.
  static SpareBlocks& Get() {
    static auto* const spares = new SpareBlocks();
    return *spares;
  }

  // Returns null on a miss, having released as many spare bytes as the caller
  // is about to map, so that spares do not add to our peak.
  void* Take(size_t capacity) {
    const std::scoped_lock lock(ForkSafeMutex<SpareBlocks>());
    const auto found = std::ranges::find(blocks_.rbegin(), blocks_.rend(),
                                         capacity, &Block::capacity);
    if (found == blocks_.rend()) {
      ShrinkTo(bytes_ - std::min(bytes_, capacity));
      return nullptr;
    }
    void* address = found->address;
    bytes_ -= capacity;
    blocks_.erase(std::next(found).base());
    return address;
  }

  void Give(void* address, size_t capacity) {
    if (capacity > most_bytes_) {
      munmap(address, capacity);
      return;
    }
    // The system may take these pages back whenever it is short of memory.
    if (capacity >= kSmallestReclaimable) madvise(address, capacity, MADV_FREE);
    const std::scoped_lock lock(ForkSafeMutex<SpareBlocks>());
    if (blocks_.size() == kMostSpareBlocks) ReleaseOldest();
    ShrinkTo(most_bytes_ - capacity);
    blocks_.push_back({address, capacity});
    bytes_ += capacity;
  }

  void Clear() {
    const std::scoped_lock lock(ForkSafeMutex<SpareBlocks>());
    ShrinkTo(0);
  }

 private:
  struct Block {
    void* address;
    size_t capacity;
  };

  // Reserving here means that Give cannot throw.
  SpareBlocks() { blocks_.reserve(kMostSpareBlocks); }

  void ReleaseOldest() {
    munmap(blocks_.front().address, blocks_.front().capacity);
    bytes_ -= blocks_.front().capacity;
    blocks_.erase(blocks_.begin());
  }

  void ShrinkTo(size_t bytes) {
    while (bytes_ > bytes) ReleaseOldest();
  }

  std::vector<Block> blocks_;  // Oldest first.
  size_t bytes_ = 0;
  const size_t most_bytes_ = MostSpareBytes();
};

void* AllocateMapped(size_t capacity) {
  SpareBlocks& spares = SpareBlocks::Get();
  if (void* block = spares.Take(capacity)) return block;
  if (void* block = MapHugePages(capacity)) return block;
  spares.Clear();
  return MapHugePages(capacity);
}

}  // namespace

void Deallocate::operator()(void* block) const noexcept {
  if (capacity < kSmallestMapped) {
    std::free(block);
  } else {
    SpareBlocks::Get().Give(block, capacity);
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
    block = AllocateMapped(capacity);
  }
  if (block == nullptr) {
    Fail<OutOfMemory>("out of memory: cannot allocate ", bytes, " bytes");
  }
  return {static_cast<std::byte*>(block), Deallocate{capacity}};
}

}  // namespace edgefold::internal
