#include "kernels/system/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <mutex>
#include <vector>

#include "kernels/runtime/fork_safe_mutex.h"
#include "kernels/system/cgroups.h"

namespace edgefold::internal {
namespace {

constexpr size_t kMostSpareBlocks = 32;

// The machine's memory, or the container's if that is less.
size_t UsableMemory() {
  const int64_t machine =
      std::max<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), 0);
  return std::min(machine, CgroupMemoryLimit().value_or(machine));
}

// A field of /proc/self/statm, in bytes. This allocates nothing, since it runs
// while memory is being freed.
size_t MappedBytes(int field) {
  char text[256] = {};
  const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  const bool has_text = read(file, text, sizeof(text) - 1) > 0;
  close(file);
  char* next = text;
  size_t pages = 0;
  for (int i = 0; has_text && i <= field; ++i)
    pages = std::strtoull(next, &next, 10);
  return pages * sysconf(_SC_PAGESIZE);
}

// How much more the process may map, under `ulimit -v` and `ulimit -d`. A
// program may change those at any time.
size_t RoomUnderCaps() {
  size_t room = std::numeric_limits<size_t>::max();
  const auto heed = [&](auto resource, int field) {
    rlimit cap{};
    if (getrlimit(resource, &cap) != 0 || cap.rlim_cur == RLIM_INFINITY) return;
    const size_t used = std::min<size_t>(MappedBytes(field), cap.rlim_cur);
    room = std::min<size_t>(room, cap.rlim_cur - used);
  };
  heed(RLIMIT_AS, 0);
  heed(RLIMIT_DATA, 5);
  return room;
}

// Returns null when memory is exhausted.
void* MapHugePages(size_t capacity) {
  void* mapped = mmap(nullptr, capacity + kHugePage, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(mapped);
  const size_t lead = (kHugePage - address % kHugePage) % kHugePage;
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
    // Spare blocks may take a quarter of the memory, since the system can take
    // back the large ones when it is short. They count against a cap even then,
    // and so may take only a little of the room that a cap leaves.
    const size_t most_bytes = std::min(memory_ / 4, RoomUnderCaps() / 16);
    const bool keeps = capacity <= most_bytes;
    if (!keeps) {
      munmap(address, capacity);
    } else if (capacity >= SmallestReclaimable()) {
      madvise(address, capacity, MADV_FREE);
    }
    const std::scoped_lock lock(ForkSafeMutex<SpareBlocks>());
    if (keeps) {
      if (blocks_.size() == kMostSpareBlocks) ReleaseOldest();
      blocks_.push_back({address, capacity});
      bytes_ += capacity;
    }
    ShrinkTo(most_bytes);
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

  // Smaller blocks are not worth the system call, and hold at most a sixteenth
  // of the memory between them.
  size_t SmallestReclaimable() const {
    return std::min(size_t{32} << 20, memory_ / 16 / kMostSpareBlocks);
  }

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
  const size_t memory_ = UsableMemory();
};

}  // namespace

void* AllocatePages(size_t bytes) {
  SpareBlocks& spares = SpareBlocks::Get();
  if (void* block = spares.Take(bytes)) return block;
  if (void* block = MapHugePages(bytes)) return block;
  spares.Clear();
  return MapHugePages(bytes);
}

void FreePages(void* block, size_t bytes) noexcept {
  SpareBlocks::Get().Give(block, bytes);
}

void ReleaseSparePages() { SpareBlocks::Get().Clear(); }

}  // namespace edgefold::internal
