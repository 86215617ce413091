#include "kernels/cuda/device/scratch.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <new>
#include <optional>
#include <vector>

#include "kernels/cuda/device/queue.h"
#include "kernels/runtime/gpu_runtime.h"

namespace edgefold::internal::cuda {
namespace {

// Deals out parts of a range of addresses, each from the first gap that fits.
class Arena {
 public:
  Arena(uintptr_t base, int64_t capacity) : base_(base), capacity_(capacity) {}

  int64_t peak() const { return peak_; }

  // Null if it does not fit. The Arena must outlive the result.
  std::shared_ptr<void> Take(int64_t bytes) {
    constexpr int64_t kAlignment = 256;
    int64_t begin = 0;
    auto next = parts_.begin();
    for (; next != parts_.end() && next->begin - begin < bytes; ++next)
      begin = (next->end + kAlignment - 1) / kAlignment * kAlignment;
    if (bytes > capacity_ - begin) return nullptr;
    parts_.insert(next, {begin, begin + bytes});
    peak_ = std::max(peak_, begin + bytes);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {reinterpret_cast<void*>(base_ + begin), [this, begin](void*) {
              parts_.erase(std::ranges::find(parts_, begin, &Part::begin));
            }};
  }

 private:
  struct Part {
    int64_t begin;
    int64_t end;
  };

  uintptr_t base_;
  int64_t capacity_;
  int64_t peak_ = 0;
  std::vector<Part> parts_;  // In order of address.
};

using Work = std::function<void(const Context&)>;

int64_t Rehearse(const Context& context, const Work& work) {
  constexpr uintptr_t kAnyAlignedAddress = 4096;
  Arena arena(kAnyAlignedAddress, std::numeric_limits<int64_t>::max() / 2);
  work(context.WithStream(RehearsalStream(), [&arena](int64_t bytes) {
    std::shared_ptr<void> part = arena.Take(bytes);
    if (part == nullptr) throw std::bad_alloc();
    return part;
  }));
  return arena.peak();
}

class Scratch {
 public:
  Scratch(const Context& context, Device device, const Work& work)
      : context_(context), device_(device), work_(work) {}

  std::shared_ptr<void> Allocate(int64_t bytes) {
    if (!arena_) {
      const int64_t needed = std::max(Rehearse(context_, work_), bytes);
      memory_ = Queue(context_, device_).Allocate(needed);
      arena_.emplace(reinterpret_cast<uintptr_t>(memory_.get()), needed);
    }
    if (std::shared_ptr<void> part = arena_->Take(bytes)) return part;
    // A rehearsal cannot foresee what cuSPARSE will do.
    return Queue(context_, device_).Allocate(bytes);
  }

 private:
  const Context& context_;
  Device device_;
  const Work& work_;
  std::shared_ptr<void> memory_;
  std::optional<Arena> arena_;
};

// Its type marks a context whose memory is already cut from one allocation.
struct ScratchAllocator {
  std::shared_ptr<void> operator()(int64_t bytes) const {
    return scratch->Allocate(bytes);
  }
  Scratch* scratch;
};

}  // namespace

void WithOneAllocation(const Context& context, Device device,
                       const Work& work) {
  if (context.stream() == RehearsalStream() || !gpu_variants.merges_scratch ||
      context.allocator().target<ScratchAllocator>() != nullptr) {
    return work(context);
  }
  Scratch scratch(context, device, work);
  work(context.WithStream(context.stream(), ScratchAllocator{&scratch}));
}

}  // namespace edgefold::internal::cuda
