#ifndef EDGEFOLD_KERNELS_TOPOLOGY_NUMBERING_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_NUMBERING_H_

#include <cstdint>
#include <span>

#include "kernels/runtime/memory.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal {

// Numbers ids in order of first appearance: {7, 3, 7, 9} becomes {0, 1, 0, 2}.
// Its time and memory follow the number of ids, and not their bound.
class Numbering {
 public:
  explicit Numbering(int64_t bound) : bound_(bound) {}

  // The id that has each number.
  std::span<const int64_t> ids() const {
    return {ids_.get(), static_cast<size_t>(count_)};
  }

  // Makes room for `more` ids. The two methods after it need that.
  void Reserve(int64_t more);
  // Gives `id` the next number, and returns whether it is new. If it is not,
  // Renumber goes on using its first number.
  bool Append(int64_t id);
  // Replaces each id with its number.
  void Renumber(IndexArray& ids, int64_t size);

 private:
  static constexpr int32_t kEmpty = -1;

  int64_t FirstSlot(int64_t id) const;
  // The slot that has the number of `id`, or the empty one where it belongs.
  int32_t& SlotOf(int64_t id) const;

  int64_t bound_;
  int64_t count_ = 0;
  Buffer<int64_t> ids_;
  // A slot for every id below the bound, or else a hash table of 2^bits_.
  Buffer<int32_t> slots_;
  bool is_direct_ = false;
  int bits_ = 0;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_NUMBERING_H_
