#include "kernels/topology/numbering.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "kernels/errors.h"
#include "kernels/runtime/split_mix.h"

namespace edgefold::internal {

void Numbering::Reserve(int64_t more) {
  // Clearing this many slots costs about as much as hashing one id.
  constexpr int64_t kSlotsPerId = 32;
  const int64_t most = count_ + more;
  if (most > std::numeric_limits<int32_t>::max())
    Fail("a sample must have fewer than 2^31 nodes and edges, but has ", most);
  Buffer<int64_t> ids = Allocate<int64_t>(most);
  std::copy_n(ids_.get(), count_, ids.get());
  ids_ = std::move(ids);
  if (is_direct_) return;
  is_direct_ = bound_ <= kSlotsPerId * most;
  bits_ = std::bit_width(static_cast<uint64_t>(3 * most + 1));
  const int64_t slots = is_direct_ ? bound_ : int64_t{1} << bits_;
  slots_ = Allocate<int32_t>(slots);
  std::fill_n(slots_.get(), slots, kEmpty);
  for (int64_t i = 0, count = std::exchange(count_, 0); i < count; ++i)
    Append(ids_[i]);
}

int64_t Numbering::FirstSlot(int64_t id) const {
  return static_cast<int64_t>(id * SplitMix::kStep >> (64 - bits_));
}

int32_t& Numbering::SlotOf(int64_t id) const {
  if (is_direct_) return slots_[id];
  int64_t slot = FirstSlot(id);
  while (slots_[slot] != kEmpty && ids_[slots_[slot]] != id)
    slot = (slot + 1) & ((int64_t{1} << bits_) - 1);
  return slots_[slot];
}

bool Numbering::Append(int64_t id) {
  int32_t& slot = SlotOf(id);
  const bool is_new = slot == kEmpty;
  if (is_new) slot = static_cast<int32_t>(count_);
  ids_[count_++] = id;
  return is_new;
}

void Numbering::Renumber(IndexArray& ids, int64_t size) {
  int64_t* const numbered = ids_.get();
  auto count = static_cast<uint32_t>(count_);
  // There is no branch on whether an id is new, which cannot be predicted.
  const auto take = [&count](int32_t& slot) {
    const uint32_t number = std::min(static_cast<uint32_t>(slot), count);
    count += static_cast<uint32_t>(number == count);
    return slot = static_cast<int32_t>(number);
  };
  if (int32_t* const narrow = ids.narrow(); narrow != nullptr && is_direct_) {
    // In one loop, each slot's load would wait for the address of the last
    // store.
    constexpr int64_t kBatch = 1024;
    int32_t numbers[kBatch];
    int32_t* const slots = slots_.get();
    for (int64_t begin = 0; begin < size; begin += kBatch) {
      const std::span batch(narrow + begin, std::min(kBatch, size - begin));
      for (size_t i = 0; i < batch.size(); ++i)
        numbers[i] = take(slots[batch[i]]);
      for (size_t i = 0; i < batch.size(); ++i)
        numbered[numbers[i]] = std::exchange(batch[i], numbers[i]);
    }
  } else {
    for (int64_t i = 0; i < size; ++i) {
      if (!is_direct_)
        __builtin_prefetch(&slots_[FirstSlot(ids[i + kIdsOfPadding])]);
      const int32_t number = take(SlotOf(ids[i]));
      numbered[number] = ids[i];
      ids.Set(i, number);
    }
  }
  count_ = count;
}

}  // namespace edgefold::internal
