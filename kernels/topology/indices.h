#ifndef EDGEFOLD_KERNELS_TOPOLOGY_INDICES_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_INDICES_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/runtime/memory.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// A sequence of ids: narrow (32 bits), wide (64 bits), or the identity, whose
// i-th id is i - origin. The choice is a well-predicted branch rather than a
// template parameter, so that each kernel is compiled once.
struct IndexView {
  const int32_t* narrow = nullptr;
  const int64_t* wide = nullptr;
  int64_t origin = 0;

  [[gnu::always_inline]] int64_t operator[](int64_t i) const {
    if (narrow != nullptr) [[likely]] {
      return narrow[i];
    }
    return wide == nullptr ? i - origin : wide[i];
  }
  bool is_identity() const { return narrow == nullptr && wide == nullptr; }
};

// How far past its last id an IndexView may be read, so that prefetching needs
// no bounds check.
inline constexpr int64_t kIdsOfPadding = 32;

// Lets tests reach the 64-bit path without 2^31 nodes.
inline std::atomic<bool> store_all_ids_wide_for_test = false;

// Whether ids below `bound` are stored in 64 bits.
inline constexpr int64_t kMostNarrowIds = int64_t{1} << 31;
inline bool NeedsWideIds(int64_t bound) {
  return bound > kMostNarrowIds || store_all_ids_wide_for_test;
}

// The storage behind an IndexView. A default IndexArray is the identity.
class IndexArray {
 public:
  IndexArray() = default;
  // Uninitialised room for `size` ids below `bound`.
  IndexArray(int64_t size, int64_t bound);
  // Wraps memory that the caller owns and has padded by kIdsOfPadding ids.
  static IndexArray Borrow(void* memory, int64_t bound);

  IndexView view() const { return {narrow_, wide_}; }
  // Returns null unless the ids are stored in 32 bits.
  int32_t* narrow() { return narrow_; }
  int64_t operator[](int64_t i) const { return view()[i]; }
  void Set(int64_t i, int64_t id) {
    if (narrow_ != nullptr) {
      narrow_[i] = static_cast<int32_t>(id);
    } else {
      wide_[i] = id;
    }
  }

 private:
  int32_t* narrow_ = nullptr;
  int64_t* wide_ = nullptr;
  Buffer<std::byte> owned_;
};

// How many ids a task should handle.
inline constexpr int64_t kIdsPerTask = 1 << 15;

// Sets the first `size` ids to id(0), id(1) and so on.
template <class Id>
void SetEach(const Context& context, IndexArray& ids, int64_t size,
             const Id& id) {
  context.ParallelRanges(size, kIdsPerTask, [&](int64_t begin, int64_t end) {
    // A copy, which the compiler can keep in registers across the stores.
    const Id own = id;
    if (int32_t* narrow = ids.narrow()) {
      for (int64_t i = begin; i < end; ++i)
        narrow[i] = static_cast<int32_t>(own(i));
    } else {
      for (int64_t i = begin; i < end; ++i) ids.Set(i, own(i));
    }
  });
}

// Like SetEach, but returns a new array. Every id must be below `bound`.
template <class Id>
IndexArray Tabulate(const Context& context, int64_t size, int64_t bound,
                    const Id& id) {
  IndexArray ids(size, bound);
  SetEach(context, ids, size, id);
  return ids;
}

// The ids that an argument may hold: [lowest, bound).
struct IdRange {
  int64_t lowest;
  int64_t bound;
  std::string_view bound_name;  // For messages: "the number of edges".
};

// The length of `ids`, which must be a 1-D integer array.
int64_t CountIds(const TensorView& ids, std::string_view argument);

// Copies a caller's ids to the host, and checks them there, where the caller
// cannot change them afterwards.
IndexArray ImportIds(const Context& context, const TensorView& ids,
                     std::string_view argument, IdRange range);

// The first `size` ids, which must not be the identity.
TensorView ViewOfIds(IndexView ids, int64_t size);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_INDICES_H_
