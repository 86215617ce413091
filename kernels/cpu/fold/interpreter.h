// Runs a pass's instructions over one task after another, on one thread. A task
// is cut into stretches, for which it looks up every item's rows, and a stretch
// into blocks.

#ifndef EDGEFOLD_KERNELS_CPU_FOLD_INTERPRETER_H_
#define EDGEFOLD_KERNELS_CPU_FOLD_INTERPRETER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/cpu/fold/block.h"
#include "kernels/cpu/fold/walk.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cpu {

// What every thread of one run of a pass needs.
struct Program {
  // An array whose rows the next block will want, and the cache is unlikely to
  // hold.
  struct FarRows {
    const std::byte* data;
    int64_t stride;  // In bytes, as is the size.
    int64_t size;
    int lookup;
    // Whether items read one row after another, so that a block reads one
    // range.
    bool is_in_order;
  };

  const Pass& pass;
  const Walk& walk;
  const PassArguments& arguments;
  std::vector<ArrayRows> arrays;
  std::vector<BlockKernel> kernels = {};  // For each instruction.
  std::vector<FarRows> far_rows = {};
  int64_t block_items = 0;
  int64_t stretch_items = 0;
  // The rows of the table by which a stretch is sorted, or 0 if it is not.
  int64_t sort_keys = 0;
};

template <class T>
class Interpreter {
 public:
  explicit Interpreter(const Program& program);

  // Its own copy, which Sinks changes for each task.
  std::span<ArrayRows> arrays() { return arrays_; }
  void Run(const WalkTask& task);

 private:
  int64_t* List(int number) { return &lists_[number * program_.stretch_items]; }
  void FindRows(int64_t first_step, int64_t count);
  void SortItems(std::span<int64_t> items);
  void FindRuns();
  void Prefetch(int64_t begin, int64_t end);
  void RunBlock(int64_t begin, int64_t end, int64_t next_end);
  void DrawDropout(const Instruction& instruction) const;

  const Program& program_;
  const Pass& pass_;
  std::vector<ArrayRows> arrays_;
  std::vector<T> constants_;
  Buffer<T> scratch_;
  std::vector<std::byte*> slots_;
  std::vector<std::byte*> pointers_;
  Buffer<int64_t>
      lists_;  // A number for each item of a stretch, several times.
  std::vector<int64_t> key_starts_;
  std::vector<const int64_t*> ids_;
  Block block_;
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_FOLD_INTERPRETER_H_
