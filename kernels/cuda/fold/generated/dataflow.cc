#include "kernels/cuda/fold/generated/dataflow.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "kernels/cuda/device/block.h"

namespace edgefold::internal::cuda {
namespace {

using Code = Instruction::Code;
using Home = Register::Home;

constexpr int kPack = 4;
// Two values of this size fill a team's shared memory in float64.
constexpr int64_t kLargestJoinedInBuffer = 192;

Indexing Contiguous(int64_t size) { return {{1, 1, size}, {0, 0, 1}}; }

// Enough lanes to give each one pack of the largest value.
int LanesFor(const Pass& pass, DType wide) {
  int64_t packs = 1;
  for (const Instruction& instruction : pass.instructions) {
    int64_t size = instruction.out_size();
    if (instruction.code == Code::kReduceFeatures)
      size *= instruction.extents[1];
    packs = std::max(
        packs, wide != kFloat64 && size % kPack == 0 ? size / kPack : size);
  }
  return static_cast<int>(
      std::bit_ceil<uint64_t>(std::clamp<int64_t>(packs, 4, kWarp)));
}

class Restater {
 public:
  Restater(const Pass& pass, Dataflow& flow)
      : flow_(flow), slots_(pass.slot_sizes.size()) {}

  void Restate(const Instruction& instruction) {
    instruction_ = &instruction;
    const int64_t size = instruction.out_size();
    switch (instruction.code) {
      case Code::kCopy:
        return Copy(ValueOf(instruction.in[0]));
      case Code::kMap:
        return Assign(Map(instruction.function, instruction.in));
      case Code::kReduceFeatures:
        return ReduceFeatures();
      case Code::kMatmul:
      case Code::kOuter:
        return Assign(Multiply());
      case Code::kWon:
      case Code::kDropout:
        return Assign(Add({.code = instruction.code == Code::kWon
                                       ? Step::Code::kWon
                                       : Step::Code::kDropoutFactors,
                           .size = size,
                           .from = {MemoryOf(instruction.in[0])}}));
      case Code::kCount:
        Add({.code = Step::Code::kSink, .size = size});
        return;
      default:
        Add({.code = Step::Code::kSink,
             .size = size,
             .values = {instruction.is_product() ? Multiply() : Terms()}});
    }
  }

 private:
  // What a slot holds now: a value, a buffer, or both.
  struct Slot {
    int value = -1;
    int buffer = -1;
    int64_t size = 0;
    // Until it is read, a write adds to it, as in a concatenation.
    bool is_open = false;
  };

  int Add(Step step) {
    step.instruction = instruction_;
    flow_.steps.push_back(std::move(step));
    return static_cast<int>(flow_.steps.size()) - 1;
  }

  Memory NewBuffer(int64_t size) {
    flow_.buffer_sizes.push_back(size);
    return {Memory::Kind::kBuffer,
            static_cast<int>(flow_.buffer_sizes.size()) - 1};
  }

  void Share(int value, const Memory& to, const Indexing& indexing) {
    Add({.code = Step::Code::kShare,
         .size = indexing.size(),
         .values = {value},
         .to = to,
         .indexing = indexing});
  }

  Memory Shared(int value, int64_t size) {
    const Memory buffer = NewBuffer(size);
    if (value >= 0) Share(value, buffer, Contiguous(size));
    return buffer;
  }

  Memory BufferOf(Slot& slot, int64_t offset) {
    if (slot.buffer < 0) slot.buffer = Shared(slot.value, slot.size).index;
    return {Memory::Kind::kBuffer, slot.buffer, -1, offset};
  }

  Memory MemoryOf(const Register& reg) {
    if (reg.home == Home::kConstant)
      return {Memory::Kind::kConstant, reg.index};
    if (reg.home == Home::kArray)
      return {Memory::Kind::kArray, reg.index, reg.lookup, reg.offset};
    slots_[reg.index].is_open = false;
    return BufferOf(slots_[reg.index], reg.offset);
  }

  // An operand's elements for the current instruction's loops. If they are all
  // the same, the value has only one.
  int ValueOf(const Register& reg) {
    Indexing indexing(instruction_->extents, reg.steps);
    if (indexing.is_constant() || reg.home == Home::kConstant) indexing = {};
    if (reg.home == Home::kSlot) {
      Slot& slot = slots_[reg.index];
      slot.is_open = false;
      if (slot.value >= 0 &&
          (flow_.steps[slot.value].size == 1 ||
           (indexing.is_contiguous() && indexing.size() == slot.size))) {
        return slot.value;
      }
    }
    const Memory from = MemoryOf(reg);
    const auto [known, is_new] = reads_.try_emplace({from, indexing});
    if (is_new) {
      known->second = Add({.code = Step::Code::kRead,
                           .size = indexing.size(),
                           .from = {from},
                           .indexing = indexing});
    }
    return known->second;
  }

  int64_t NumTerms() const {
    const auto [i, j, k] = instruction_->extents;
    return i * j * k;
  }

  int Map(Elementwise function, const std::vector<Register>& operands) {
    Step map{.code = Step::Code::kMap, .size = 1, .function = function};
    for (const Register& operand : operands) {
      map.values.push_back(ValueOf(operand));
      map.size = std::max(map.size, flow_.steps[map.values.back()].size);
    }
    return Add(std::move(map));
  }

  // What a reduction combines: its operand, or the product of its two.
  int Terms() {
    const std::vector<Register>& in = instruction_->in;
    if (in.size() == 1) return ValueOf(in[0]);
    return Map(instruction_->absorbing ? Elementwise::kAbsorbingMul
                                       : Elementwise::kMul,
               in);
  }

  int Multiply() {
    return Add({.code = Step::Code::kMultiply,
                .size = instruction_->out_size(),
                .from = {MemoryOf(instruction_->in[0]),
                         MemoryOf(instruction_->in[1])}});
  }

  void Assign(int value) {
    slots_[instruction_->out.index] = {value, -1, instruction_->out.stride,
                                       true};
  }

  void Copy(int value) {
    const Register& out = instruction_->out;
    if (out.home == Home::kArray) {
      Add({.code = Step::Code::kWrite, .size = NumTerms(), .values = {value}});
      return;
    }
    const Indexing indexing(instruction_->extents, out.steps);
    if (indexing.is_contiguous() && indexing.size() == out.stride)
      return Assign(value);
    Slot& slot = slots_[out.index];
    if (!slot.is_open) Assign(-1);
    if (slot.size > kLargestJoinedInBuffer && slot.buffer < 0 &&
        indexing.is_ascending() && IsReadInPlace(value)) {
      return Insert(flow_.steps[value], slot);
    }
    Share(value, BufferOf(slot, out.offset), indexing);
    slot.value = -1;
  }

  bool IsReadInPlace(int value) const {
    const Step& step = flow_.steps[value];
    return step.code == Step::Code::kRead &&
           step.from[0].kind != Memory::Kind::kBuffer;
  }

  // Each lane reads its own elements of the part, so that the whole may be of
  // any size. The gradient of a sliced matrix is put together in this way.
  void Insert(Step read, Slot& slot) {
    read.code = Step::Code::kInsert;
    read.size = slot.size;
    if (slot.value >= 0) read.values = {slot.value};
    slot.value = Add(std::move(read));
  }

  void ReduceFeatures() {
    const auto [outer, length, inner] = instruction_->extents;
    const int64_t size = NumTerms();
    const int64_t packs = length / flow_.PackOf(size);
    const bool runs_fit_lanes =
        length % flow_.PackOf(size) == 0 &&
        (packs % flow_.lanes == 0 || flow_.lanes % packs == 0);
    if (inner == 1 && outer == 1) {
      return Assign(Add(
          {.code = Step::Code::kReduceAll, .size = 1, .values = {Terms()}}));
    }
    if (inner == 1 && runs_fit_lanes) {
      const Memory to = NewBuffer(outer);
      Add({.code = Step::Code::kReduceRuns,
           .size = size,
           .values = {Terms()},
           .to = to});
      Assign(-1);
      slots_[instruction_->out.index].buffer = to.index;
      return;
    }
    const Memory from = instruction_->in.size() == 1
                            ? MemoryOf(instruction_->in[0])
                            : Shared(Terms(), size);
    Assign(Add({.code = Step::Code::kReduceMiddle,
                .size = outer * inner,
                .from = {from}}));
  }

  Dataflow& flow_;
  const Instruction* instruction_ = nullptr;
  std::vector<Slot> slots_;
  std::map<std::pair<Memory, Indexing>, int> reads_;
};

}  // namespace

Indexing::Indexing(PerLoop loop_extents, PerLoop loop_steps) {
  int used = 0;  // From the innermost loop outward.
  for (int loop = 2; loop >= 0; --loop) {
    if (loop_extents[loop] == 1) continue;
    const int last = 3 - used;
    if (used > 0 && loop_steps[loop] == extents[last] * steps[last]) {
      extents[last] *= loop_extents[loop];
    } else {
      extents[last - 1] = loop_extents[loop];
      steps[last - 1] = loop_steps[loop];
      ++used;
    }
  }
}

bool Indexing::is_ascending() const {
  int64_t reach = 0;  // Of the loops inside.
  for (int loop = 2; loop >= 0; --loop) {
    if (extents[loop] > 1 && steps[loop] <= reach) return false;
    reach += (extents[loop] - 1) * steps[loop];
  }
  return true;
}

Dataflow::Dataflow(const Pass& pass, DType wide_type)
    : wide(wide_type), lanes(LanesFor(pass, wide_type)) {
  Restater restater(pass, *this);
  for (const Instruction& instruction : pass.instructions)
    restater.Restate(instruction);
}

int Dataflow::PackOf(int64_t size) const {
  // With packs, a small value would leave most lanes idle.
  return wide != kFloat64 && size % kPack == 0 && size > int64_t{2} * lanes
             ? kPack
             : 1;
}

int64_t Dataflow::RegistersOf(int64_t size) const {
  const int64_t pack = PackOf(size);
  return DivideUp(size, pack * lanes) * pack;
}

}  // namespace edgefold::internal::cuda
