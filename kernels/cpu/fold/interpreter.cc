#include "kernels/cpu/fold/interpreter.h"

#include <algorithm>
#include <numeric>

#include "kernels/attention/dropout.h"

namespace edgefold::internal::cpu {
namespace {

// The lists that come before the lookups' rows.
enum FixedList : uint8_t {
  kCounting,
  kItems,
  kSpare,
  kRanks,
  kRunEnds,
  kFirstLookup
};

int64_t WithRoomForAVector(int64_t elements) {
  return (elements + 2 * kWidestVector - 1) / kWidestVector * kWidestVector;
}

[[gnu::always_inline]] inline void Fetch(const std::byte* from, int64_t size) {
  for (int64_t at = 0; at < size; at += kCacheLine)
    __builtin_prefetch(from + at);
}

}  // namespace

template <class T>
Interpreter<T>::Interpreter(const Program& program)
    : program_(program),
      pass_(program.pass),
      arrays_(program.arrays),
      constants_(pass_.constants.begin(), pass_.constants.end()),
      lists_(Allocate<int64_t>((kFirstLookup + std::ssize(pass_.lookups)) *
                               program.stretch_items)),
      key_starts_(program.sort_keys + 1),
      ids_(pass_.lookups.size() + 1, List(kCounting)) {
  ProductScratch most;
  for (const Instruction& instruction : pass_.instructions) {
    if (!instruction.is_product()) continue;
    const ProductScratch own = ScratchOfProduct(instruction);
    most = {std::max(most.pointers, own.pointers),
            std::max(most.sums, own.sums)};
  }
  pointers_.resize(most.pointers * program.block_items);
  std::vector<int64_t> starts = {0};
  for (const int64_t size : pass_.slot_sizes)
    starts.push_back(starts.back() +
                     WithRoomForAVector(size * program.block_items));
  scratch_ = Allocate<T>(starts.back() +
                         WithRoomForAVector(most.sums * program.block_items));
  // Lanes past a block's end are computed too, and must not be slow to compute.
  std::fill_n(scratch_.get(), starts.back(), 0);
  for (const int64_t start : starts)
    slots_.push_back(reinterpret_cast<std::byte*>(&scratch_[start]));
  std::iota(List(kCounting), List(kCounting) + program.block_items, 0);
  block_ = {.arrays = arrays_.data(),
            .slots = slots_.data(),
            .constants = reinterpret_cast<std::byte*>(constants_.data()),
            .ids = ids_.data() + 1,
            .run_ends = List(kRunEnds),
            .pointers = pointers_.data(),
            .sums = slots_.back()};
}

template <class T>
void Interpreter<T>::Run(const WalkTask& task) {
  // Sinks counts from the rows' offsets.
  const auto only_counts = [](const Instruction& instruction) {
    return instruction.code == Instruction::Code::kCount;
  };
  if (std::ranges::all_of(pass_.instructions, only_counts)) return;
  const int64_t size = program_.block_items;
  for (int64_t step = task.begin; step < task.end;
       step += program_.stretch_items) {
    const int64_t count = std::min(program_.stretch_items, task.end - step);
    FindRows(step, count);
    Prefetch(0, std::min(size, count));
    for (int64_t begin = 0; begin < count; begin += size)
      RunBlock(begin, std::min(begin + size, count),
               std::min(begin + 2 * size, count));
  }
}

template <class T>
void Interpreter<T>::FindRows(int64_t first_step, int64_t count) {
  const Walk& walk = program_.walk;
  const std::span<int64_t> items(List(kItems), count);
  walk.ListItems(first_step, items);
  if (program_.sort_keys > 0) SortItems(items);
  for (int lookup = 0; lookup < std::ssize(pass_.lookups); ++lookup)
    walk.FindRows(lookup, items, List(kFirstLookup + lookup));
  if (walk.has_ranks()) walk.FindRanks(items, List(kRanks));
}

// A counting sort, which keeps each key's items in the order of their rows.
template <class T>
void Interpreter<T>::SortItems(std::span<int64_t> items) {
  const std::span<int64_t> keys(List(kFirstLookup), items.size());
  program_.walk.FindRows(pass_.sort_lookup, items, keys.data());
  std::ranges::fill(key_starts_, 0);
  for (const int64_t key : keys) ++key_starts_[key + 1];
  std::partial_sum(key_starts_.begin(), key_starts_.end(), key_starts_.begin());
  int64_t* const sorted = List(kSpare);
  for (size_t i = 0; i < items.size(); ++i)
    sorted[key_starts_[keys[i]]++] = items[i];
  std::copy_n(sorted, items.size(), items.begin());
}

template <class T>
void Interpreter<T>::FindRuns() {
  const int64_t* const rows = block_.ids[pass_.row_lookup];
  const int64_t count = block_.count;
  int64_t* end = List(kRunEnds);
  for (int64_t item = 1; item < count; ++item) {
    *end = item;
    end += rows[item] != rows[item - 1] ? 1 : 0;
  }
  *end = count;
}

template <class T>
void Interpreter<T>::Prefetch(int64_t begin, int64_t end) {
  if (begin == end) return;
  for (const Program::FarRows& far : program_.far_rows) {
    const int64_t* const ids = List(kFirstLookup + far.lookup);
    const auto [data, stride, size, lookup, is_in_order] = far;
    if (is_in_order) {
      // Long stretches of rows with no items must not be fetched.
      const int64_t rows = std::min(ids[end - 1] - ids[begin] + 1, end - begin);
      Fetch(data + ids[begin] * stride, rows * stride);
      continue;
    }
    for (int64_t item = begin; item < end; ++item)
      Fetch(data + ids[item] * stride, size);
  }
}

// The next block's rows are fetched a share at a time, while this one computes.
template <class T>
void Interpreter<T>::RunBlock(int64_t begin, int64_t end, int64_t next_end) {
  block_.count = end - begin;
  block_.ranks = List(kRanks) + begin;
  for (int lookup = 0; lookup < std::ssize(pass_.lookups); ++lookup)
    ids_[lookup + 1] = List(kFirstLookup + lookup) + begin;
  if (pass_.row_lookup >= 0) FindRuns();
  const int64_t steps = std::ssize(pass_.instructions);
  const int64_t share = (next_end - end + steps - 1) / steps;
  int64_t fetched = end;
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t stop = std::min(fetched + share, next_end);
    Prefetch(fetched, stop);
    fetched = stop;
    const Instruction& instruction = pass_.instructions[i];
    if (const BlockKernel kernel = program_.kernels[i]) {
      kernel(instruction, block_);
    } else if (instruction.code == Instruction::Code::kDropout) {
      DrawDropout(instruction);
    }
  }
}

template <class T>
void Interpreter<T>::DrawDropout(const Instruction& instruction) const {
  const Register& seed = instruction.in[0];
  const Dropout dropout(instruction.rate,
                        *program_.arguments.arrays[seed.index]);
  const ItemRows<T> out = block_.Open<T>(instruction.out);
  for (int64_t item = 0; item < block_.count; ++item)
    dropout.WriteFactors(block_.ids[seed.lookup][item], instruction.extents[2],
                         out[item]);
}

template class Interpreter<float>;
template class Interpreter<double>;

}  // namespace edgefold::internal::cpu
