// The memory that a pass's sinks add to. A task adds straight to the rows that
// it has to itself. For a segment of a long row, or for a total over all items,
// it has a partial result of its own, and those are merged in order at the end.

#ifndef EDGEFOLD_KERNELS_CPU_FOLD_SINKS_H_
#define EDGEFOLD_KERNELS_CPU_FOLD_SINKS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/context.h"
#include "kernels/cpu/fold/block.h"
#include "kernels/cpu/fold/walk.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cpu {

template <class T>
class Sinks {
 public:
  // All the arguments must outlive it.
  Sinks(const Pass& pass, const Walk& walk, std::span<const WalkTask> tasks,
        std::span<const ArrayRows> arrays);

  // Clears what a task adds to, and points its worker's `arrays` there.
  void Begin(int64_t task, std::span<ArrayRows> arrays) const;
  // Completes the task's whole rows: means, counts, and rows with no items.
  void End(int64_t task) const;
  // Completes everything else, once every task has ended.
  void Merge(const Context& context) const;

 private:
  struct Sink {
    const Instruction* instruction;
    int64_t size;
    bool is_total;
    Buffer<T> partials;  // By task for a total, and otherwise by segment.
    Buffer<int32_t> partial_winners;
  };

  T* RowOf(const Sink& sink, int64_t row) const;
  int32_t* WinnersOf(const Sink& sink, int64_t row) const;
  void FinishRow(const Sink& sink, int64_t row) const;
  void MergePartials(const Sink& sink, int64_t first, int64_t count,
                     int64_t row) const;

  const Walk& walk_;
  std::span<const WalkTask> tasks_;
  std::span<const ArrayRows> arrays_;
  std::vector<Sink> sinks_;
  std::vector<std::span<const WalkTask>> long_rows_;  // The segments of each.
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_FOLD_SINKS_H_
