#include "kernels/message/allocate_slots.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace edgefold::internal {
namespace {

bool IsSlot(const Register& reg) { return reg.home == Register::Home::kSlot; }

void DropUnread(Pass& pass) {
  std::vector<bool> is_read(pass.slot_sizes.size());
  std::vector<Instruction> kept;
  for (size_t i = pass.instructions.size(); i-- > 0;) {
    Instruction& instruction = pass.instructions[i];
    if (IsSlot(instruction.out) && !is_read[instruction.out.index]) continue;
    for (const Register& in : instruction.in) {
      if (IsSlot(in)) is_read[in.index] = true;
    }
    kept.push_back(std::move(instruction));
  }
  std::ranges::reverse(kept);
  pass.instructions = std::move(kept);
}

}  // namespace

void AllocateSlots(Pass& pass) {
  DropUnread(pass);
  const std::vector<int64_t> sizes = std::exchange(pass.slot_sizes, {});
  std::vector<int> reads_left(sizes.size());
  for (const Instruction& instruction : pass.instructions) {
    for (const Register& in : instruction.in) {
      if (IsSlot(in)) ++reads_left[in.index];
    }
  }
  std::vector<int> assigned(sizes.size(), -1);
  std::multimap<int64_t, int> free_by_size;
  const auto take = [&](int64_t size) {
    const auto fit = free_by_size.lower_bound(size);
    if (fit != free_by_size.end()) return free_by_size.extract(fit).mapped();
    pass.slot_sizes.push_back(size);
    return static_cast<int>(pass.slot_sizes.size()) - 1;
  };
  for (Instruction& instruction : pass.instructions) {
    if (Register& out = instruction.out; IsSlot(out)) {
      if (assigned[out.index] < 0) assigned[out.index] = take(sizes[out.index]);
      out.index = assigned[out.index];
    }
    for (Register& in : instruction.in) {
      if (!IsSlot(in)) continue;
      const int slot = assigned[in.index];
      if (--reads_left[in.index] == 0)
        free_by_size.emplace(pass.slot_sizes[slot], slot);
      in.index = slot;
    }
  }
}

}  // namespace edgefold::internal
