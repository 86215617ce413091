#include "kernels/cuda/fold/generated/layout.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "kernels/cuda/device/team_layout.h"

namespace edgefold::internal::cuda {
namespace {

using Code = Step::Code;
using Time = KernelLayout::Time;

// A block has 48 KB of shared memory. Half is for merging its teams' states,
// and half for their buffers.
constexpr int64_t kMostSharedBytes = 24 << 10;
constexpr int64_t kMostStateBytes = kMostSharedBytes / (kBlock / 2);
constexpr int64_t kMostRegisters = 64;  // For one value.
constexpr int kFewestTileRegisters = 4;
constexpr int kMostTileRegisters = 32;
constexpr int64_t kMostEarlyRegisters = 32;
// Past this many operations on registers, compiling would take minutes.
constexpr int64_t kMostOperations = 20'000;

// Whether a step moves elements of the value that it takes between lanes.
bool CrossesLanes(const Step& step) {
  return step.code == Code::kReduceAll || step.code == Code::kShare ||
         step.code == Code::kReduceRuns;
}

class Planner {
 public:
  Planner(const Pass& pass, const Dataflow& flow, bool walks_rows,
          std::span<const int> outputs)
      : pass_(pass),
        flow_(flow),
        steps_(flow.steps),
        kernel_{walks_rows, {outputs.begin(), outputs.end()}} {}

  std::optional<KernelLayout> Plan() {
    FindNeeded();
    FindWhole();
    if (!ChooseTiles() || !PlaceBuffers()) return std::nullopt;
    ChooseEarlyReads();
    return std::move(kernel_);
  }

 private:
  void FindNeeded() {
    kernel_.times.assign(steps_.size(), Time::kNever);
    for (const int output : kernel_.outputs)
      kernel_.times[output] = Time::kInTurn;
    std::vector<bool> is_read(flow_.buffer_sizes.size());
    for (int i = static_cast<int>(steps_.size()); i-- > 0;) {
      const Step& step = steps_[i];
      if (step.to.kind == Memory::Kind::kBuffer && is_read[step.to.index])
        kernel_.times[i] = Time::kInTurn;
      if (kernel_.times[i] == Time::kNever) continue;
      needed_.push_back(i);
      for (const int value : step.values) kernel_.times[value] = Time::kInTurn;
      for (const Memory& memory : step.from) {
        if (memory.kind == Memory::Kind::kBuffer) is_read[memory.index] = true;
      }
    }
    std::ranges::reverse(needed_);
  }

  // A step and the values that it takes are dealt out alike, so being whole
  // spreads in both directions.
  void FindWhole() {
    std::vector<bool>& is_whole = kernel_.is_whole;
    is_whole.resize(steps_.size());
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (const int i : needed_) {
        for (const int value : steps_[i].values) {
          const bool is_scalar = steps_[value].size == 1;
          const bool must = CrossesLanes(steps_[i]) ||
                            (!is_scalar && (is_whole[i] || is_whole[value]));
          if (!must || (is_whole[i] && is_whole[value])) continue;
          is_whole[i] = is_whole[value] = has_changed = true;
        }
      }
    }
  }

  int64_t StateBytes() const {
    const int64_t real = flow_.wide.size();
    int64_t bytes = 0;
    for (const int i : kernel_.outputs) {
      const Instruction& sink = *steps_[i].instruction;
      if (steps_[i].code != Code::kSink || steps_[i].values.empty()) continue;
      const int64_t registers = kernel_.RegistersOf(flow_, i);
      bytes += registers * real;
      if (sink.reducer == Reducer::kMax || sink.reducer == Reducer::kMin)
        bytes += DivideUp(4 * (sink.winners >= 0 ? registers : 1), real) * real;
    }
    return std::max(bytes, real);
  }

  // Every tile computes the whole values again. So tiles are small if all the
  // work is by elements, and otherwise as large as the sinks' states allow.
  bool ChooseTiles() {
    bool repeats_work = false;
    for (const int i : needed_) {
      if (!kernel_.is_whole[i]) continue;
      if (flow_.RegistersOf(steps_[i].size) > kMostRegisters) return false;
      repeats_work = repeats_work || steps_[i].size > flow_.lanes;
    }
    int& registers = kernel_.tile_registers;
    registers = repeats_work ? kMostTileRegisters : kFewestTileRegisters;
    while (StateBytes() > kMostStateBytes) {
      registers -= kFewestTileRegisters;
      if (registers == 0) return false;
    }
    kernel_.state_bytes = StateBytes();
    int64_t operations = 0;
    for (const int i : needed_) {
      const Step& step = steps_[i];
      operations += kernel_.RegistersOf(flow_, i);
      if (kernel_.IsTiled(flow_, i)) {
        kernel_.tiles =
            std::max(kernel_.tiles,
                     DivideUp(step.size, int64_t{registers} * flow_.lanes));
      }
      if (step.code == Code::kSink &&
          step.instruction->reducer == Reducer::kProd)
        kernel_.splits_rows = false;
    }
    return operations <= kMostOperations && kernel_.tiles <= kMostTiles;
  }

  // Each buffer takes the first gap that is free from its first write to its
  // last read.
  bool PlaceBuffers() {
    std::vector<int> last_reads(flow_.buffer_sizes.size(), -1);
    for (const int i : needed_) {
      for (const Memory& memory : steps_[i].from) {
        if (memory.kind == Memory::Kind::kBuffer) last_reads[memory.index] = i;
      }
    }
    kernel_.buffer_offsets.assign(last_reads.size(), -1);
    std::map<int64_t, int> by_offset;
    for (const int i : needed_) {
      const Memory& to = steps_[i].to;
      if (to.kind != Memory::Kind::kBuffer ||
          kernel_.buffer_offsets[to.index] >= 0)
        continue;
      std::erase_if(by_offset, [&](const auto& entry) {
        return last_reads[entry.second] < i;
      });
      const int64_t size = flow_.buffer_sizes[to.index];
      int64_t offset = 0;
      for (const auto& [taken, buffer] : by_offset) {
        if (taken - offset >= size) break;
        offset = taken + flow_.buffer_sizes[buffer];
      }
      by_offset[offset] = to.index;
      kernel_.buffer_offsets[to.index] = offset;
      kernel_.shared_elements =
          std::max(kernel_.shared_elements, offset + size);
    }
    // An odd stride puts the teams of a warp in different banks.
    if (kernel_.shared_elements > 0 && flow_.lanes < kWarp)
      kernel_.shared_elements |= 1;
    return kernel_.shared_elements * flow_.wide.size() *
               (kBlock / flow_.lanes) <=
           kMostSharedBytes;
  }

  // Loads from memory take hundreds of cycles, so as many go early as the
  // registers allow.
  void ChooseEarlyReads() {
    const int64_t words = flow_.wide.size() / 4;
    int64_t per_row = 0;
    int64_t ahead = 0;
    int64_t largest = 0;
    for (const int i : needed_) {
      const Step& step = steps_[i];
      const int64_t registers = kernel_.RegistersOf(flow_, i) * words;
      largest = std::max(largest, registers);
      if (step.code != Code::kRead || step.from[0].kind != Memory::Kind::kArray)
        continue;
      const int lookup = step.from[0].lookup;
      const bool is_invariant =
          lookup < 0 || (kernel_.walks_rows && lookup == pass_.row_lookup);
      int64_t& used = is_invariant ? per_row : ahead;
      if (used + registers > kMostEarlyRegisters) continue;
      used += registers;
      kernel_.times[i] = is_invariant ? Time::kPerRow : Time::kAhead;
    }
    // Unrolling repeats the whole message, which only pays for a short one.
    constexpr size_t kShort = 24;
    const int most_unrolled = needed_.size() <= kShort       ? 4
                              : needed_.size() <= 4 * kShort ? 2
                                                             : 1;
    while (kernel_.unroll < most_unrolled &&
           int64_t{2} * kernel_.unroll * ahead <= kMostEarlyRegisters)
      kernel_.unroll *= 2;
    // Two blocks on a multiprocessor leave a thread 128 registers, of which the
    // walk itself takes a good part.
    constexpr int64_t kRoom = 72;
    const int64_t held = kernel_.state_bytes / 4 + per_row +
                         kernel_.unroll * ahead + 3 * largest;
    const bool is_light = held <= kRoom && needed_.size() <= 4 * kShort;
    kernel_.resident_blocks = is_light ? kResidentBlocks : 1;
  }

  const Pass& pass_;
  const Dataflow& flow_;
  const std::vector<Step>& steps_;
  KernelLayout kernel_;
  std::vector<int> needed_;
};

// Halves the outputs until each part fits in a kernel.
bool AddKernels(const Pass& pass, const Dataflow& flow, bool walks_rows,
                std::span<const int> outputs,
                std::vector<KernelLayout>& kernels) {
  if (outputs.empty()) return true;
  if (auto kernel = Planner(pass, flow, walks_rows, outputs).Plan()) {
    kernels.push_back(std::move(*kernel));
    return true;
  }
  const size_t half = outputs.size() / 2;
  return half > 0 &&
         AddKernels(pass, flow, walks_rows, outputs.first(half), kernels) &&
         AddKernels(pass, flow, walks_rows, outputs.subspan(half), kernels);
}

}  // namespace

bool KernelLayout::IsTiled(const Dataflow& flow, int step) const {
  return !is_whole[step] &&
         flow.RegistersOf(flow.steps[step].size) > tile_registers;
}

int KernelLayout::RegistersOf(const Dataflow& flow, int step) const {
  return IsTiled(flow, step)
             ? tile_registers
             : static_cast<int>(flow.RegistersOf(flow.steps[step].size));
}

bool IsTotal(const Step& step) {
  return step.code == Code::kSink && step.instruction->out.lookup < 0;
}

std::optional<std::vector<KernelLayout>> LayOutKernels(const Pass& pass,
                                                       const Dataflow& flow) {
  // A walk over rows writes a copy of each total for every row. So a total that
  // is larger than the rows' own results gets a kernel that walks no rows.
  int64_t largest_of_rows = 64;
  for (const Step& step : flow.steps) {
    if (step.is_output() && !IsTotal(step))
      largest_of_rows = std::max(largest_of_rows, step.size);
  }
  std::vector<int> by_rows;
  std::vector<int> by_items;
  for (int i = 0; i < std::ssize(flow.steps); ++i) {
    const Step& step = flow.steps[i];
    if (!step.is_output()) continue;
    const bool has_rows = pass.row_lookup >= 0 && step.size <= largest_of_rows;
    (has_rows ? by_rows : by_items).push_back(i);
  }
  std::vector<KernelLayout> kernels;
  if (!AddKernels(pass, flow, true, by_rows, kernels) ||
      !AddKernels(pass, flow, false, by_items, kernels)) {
    return std::nullopt;
  }
  return kernels;
}

}  // namespace edgefold::internal::cuda
