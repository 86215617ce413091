// Large blocks of memory. Faulting in a fresh output can take longer than the
// kernel that fills it. So blocks sit on huge pages, and the last few that were
// freed are kept for reuse.

#ifndef EDGEFOLD_KERNELS_SYSTEM_PAGES_H_
#define EDGEFOLD_KERNELS_SYSTEM_PAGES_H_

#include <cstddef>

namespace edgefold::internal {

inline constexpr size_t kHugePage = size_t{2} << 20;

// Returns null when memory is exhausted. `bytes` is a whole number of pages.
void* AllocatePages(size_t bytes);
void FreePages(void* block, size_t bytes) noexcept;

// Returns the blocks that are kept for reuse to the system.
void ReleaseSparePages();

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_SYSTEM_PAGES_H_
