#include "kernels/cpu/fold/run_pass.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/fold/interpreter.h"
#include "kernels/cpu/fold/sinks.h"
#include "kernels/cpu/fold/walk.h"
#include "kernels/cpu/schedule.h"

namespace edgefold::internal::cpu {
namespace {

using Code = Instruction::Code;

// The pass's arrays, in a layout and a type that the loops take. Those on the
// edges keep their type, since a converted copy would be edges x width.
class BoundArrays {
 public:
  BoundArrays(const Context& context, const Pass& pass,
              const PassArguments& arguments)
      : rows_(arguments.arrays.size()) {
    const auto bind = [&](int number, bool writes) {
      const ArraySpec& spec = arguments.specs[number];
      if (spec.kind == ArrayKind::kSeed) return;
      const TensorView& given = *arguments.arrays[number];
      const TensorView view =
          spec.axis == Axis::kNone ? AsOneRow(given) : given;
      if (view.size() == 0) return;
      const bool keeps_type =
          spec.axis == Axis::kEdge || spec.kind == ArrayKind::kWinners;
      const DType dtype = keeps_type ? spec.dtype : arguments.wide_type;
      const Array array =
          writes ? WritableAs(view, dtype) : ReadableAs(context, view, dtype);
      rows_[number] = {array.data(),
                       spec.axis == Axis::kNone ? 0 : array.strides()[0],
                       dtype};
      if (writes) {
        written_.emplace_back(array, view);
        if (spec.axis == Axis::kEdge) on_edges_.push_back(array);
      } else {
        read_.push_back(array);
      }
    };
    for (const int number : ArraysReadBy(pass)) bind(number, /*writes=*/false);
    for (const int number : ArraysWrittenBy(pass))
      bind(number, /*writes=*/true);
  }

  const std::vector<ArrayRows>& rows() const { return rows_; }

  void ZeroThoseOnEdges(const Context& context) const {
    for (const Array& array : on_edges_) FillWithZeros(context, array);
  }
  void Finish(const Context& context) const {
    for (const auto& [array, view] : written_)
      FinishOutput(context, array, view);
  }

 private:
  std::vector<ArrayRows> rows_;
  std::vector<Array> read_;
  std::vector<Array> on_edges_;
  std::vector<std::pair<Array, TensorView>> written_;
};

// The elements of a row that one register covers.
int64_t Span(const Instruction& instruction, const Register& reg) {
  if (instruction.is_product()) {
    const auto [batch, rows, depth] = instruction.extents;
    const bool is_outer =
        instruction.code == Code::kOuter || instruction.code == Code::kOuterSum;
    if (&reg == instruction.in.data()) return batch * rows * depth;
    return batch * (is_outer ? rows : depth) * instruction.columns;
  }
  int64_t span = 1;
  for (size_t i = 0; i < reg.steps.size(); ++i)
    span += (instruction.extents[i] - 1) * std::max<int64_t>(reg.steps[i], 0);
  return span;
}

std::vector<Program::FarRows> FindFarRows(const Program& program) {
  // A smaller array stays in the cache, and a longer row streams by itself.
  constexpr int64_t kLeastArrayBytes = 256 << 10;
  constexpr int64_t kMostRowBytes = 2 << 10;
  std::map<std::pair<const std::byte*, int>, Program::FarRows> found;
  const auto note = [&](const Instruction& instruction, const Register& reg) {
    if (reg.home != Register::Home::kArray || reg.lookup < 0 ||
        instruction.code == Code::kDropout) {
      return;
    }
    const bool is_in_order =
        program.sort_keys == 0 && !program.walk.IsScattered(reg.lookup);
    const ArrayRows& array = program.arrays[reg.index];
    const int64_t element = array.dtype.size();
    const int64_t size = Span(instruction, reg) * element;
    if (program.arguments.arrays[reg.index]->size() * element <
            kLeastArrayBytes ||
        size > kMostRowBytes)
      return;
    const std::byte* data = array.data + reg.offset * element;
    // A row that does not start a cache line may end in one more.
    const bool is_aligned =
        (reinterpret_cast<uintptr_t>(data) | array.stride * element) %
            std::min<uint64_t>(std::bit_ceil<uint64_t>(size), kCacheLine) ==
        0;
    Program::FarRows& far = found[{data, reg.lookup}];
    far = {data, array.stride * element,
           std::max(far.size, size + (is_aligned ? 0 : kCacheLine - element)),
           reg.lookup, is_in_order && array.stride * element <= 2 * size};
  };
  for (const Instruction& instruction : program.pass.instructions) {
    for (const Register& in : instruction.in) note(instruction, in);
    if (!instruction.is_sink()) note(instruction, instruction.out);
  }
  std::vector<Program::FarRows> far_rows;
  far_rows.reserve(found.size());
  for (const auto& [key, far] : found) far_rows.push_back(far);
  return far_rows;
}

// About as many items as fit in the L1 cache, with the rows that they read.
int64_t ItemsPerBlock(const Program& program) {
  constexpr int64_t kBlockBytes = 48 << 10;
  constexpr int64_t kMostBytes = 1 << 20;
  // A product must have enough rows to repay reading its matrix.
  constexpr int64_t kLeastWithProducts = 48;
  const Pass& pass = program.pass;
  int64_t bytes = 1;
  for (const int64_t size : pass.slot_sizes)
    bytes += size * program.arguments.wide_type.size();
  const int64_t most = std::clamp<int64_t>(kMostBytes / bytes, 1, 256);
  for (const Program::FarRows& far : program.far_rows) bytes += far.size;
  const int64_t unit =
      std::ranges::any_of(pass.instructions, &Instruction::is_product)
          ? kLeastWithProducts
          : kWidestVector;
  return std::min(std::max(kBlockBytes / bytes / unit, int64_t{1}) * unit,
                  most);
}

// The number of matrices, if it pays to sort each stretch by them.
int64_t CountSortKeys(const Pass& pass, const PassArguments& arguments) {
  constexpr int64_t kMostKeys = 4096;
  for (const Instruction& instruction : pass.instructions) {
    if (pass.sort_lookup < 0 || !instruction.is_product() ||
        instruction.in[1].lookup != pass.sort_lookup)
      continue;
    const int64_t keys = arguments.arrays[instruction.in[1].index]->shape()[0];
    return keys <= kMostKeys ? keys : 0;
  }
  return 0;
}

int64_t ItemsPerTask(const Program& program) {
  constexpr int64_t kMultipliesPerElement = 8;
  constexpr int64_t kItemsPerKey = 96;
  constexpr int64_t kMostToSort = 16384;
  constexpr int64_t kPartialElements = 1 << 21;
  int64_t cost = 0;
  int64_t partial_size = 0;
  for (const Instruction& instruction : program.pass.instructions) {
    const auto [i, j, k] = instruction.extents;
    cost += i * j * k * instruction.columns /
            (instruction.is_product() ? kMultipliesPerElement : 1);
    if (instruction.is_sink() &&
        (instruction.out.lookup < 0 || program.pass.rows.table >= 0))
      partial_size += instruction.out_size();
  }
  const Walk& walk = program.walk;
  int64_t grain =
      std::max({4 * EdgesPerTask(cost), program.block_items,
                std::min(kItemsPerKey * program.sort_keys, kMostToSort)});
  // Each task may have partial results of its own, which must not add up to
  // much.
  if (partial_size > 0) {
    const int64_t most_tasks =
        std::clamp<int64_t>(kPartialElements / partial_size, 16, 256);
    grain =
        std::max(grain, (walk.num_items() + walk.num_rows()) / most_tasks + 1);
  }
  return grain;
}

template <class T>
void Run(const Context& context, const Topology& topology, const Pass& pass,
         const PassArguments& arguments,
         BlockKernel (*kernel_for)(const Instruction&)) {
  constexpr int64_t kStretchItems = 2048;
  const BoundArrays arrays(context, pass, arguments);
  const Walk walk(context, topology, pass, arguments);
  Program program{pass, walk, arguments, arrays.rows()};
  program.kernels.reserve(pass.instructions.size());
  for (const Instruction& instruction : pass.instructions)
    program.kernels.push_back(kernel_for(instruction));
  program.sort_keys = CountSortKeys(pass, arguments);
  program.far_rows = FindFarRows(program);
  program.block_items =
      std::clamp<int64_t>(walk.num_items(), 1, ItemsPerBlock(program));

  const int64_t grain = ItemsPerTask(program);
  // Two segments of a product could overflow and underflow, and make a NaN.
  const bool has_prod = std::ranges::count(pass.instructions, Reducer::kProd,
                                           &Instruction::reducer) > 0;
  const std::vector<WalkTask> tasks =
      walk.Divide(grain, has_prod ? std::numeric_limits<int64_t>::max()
                                  : std::max(grain, kSegmentEdges));
  const int64_t stretch =
      program.sort_keys > 0
          ? std::min<int64_t>(grain, 16384) + kSegmentEdges
          : kStretchItems / program.block_items * program.block_items;
  program.stretch_items = std::clamp<int64_t>(walk.num_items(), 1, stretch);

  const Sinks<T> sinks(pass, walk, tasks, arrays.rows());
  std::deque<Interpreter<T>> workers;
  while (std::ssize(workers) <
         std::min<int64_t>(context.num_threads(), std::ssize(tasks)))
    workers.emplace_back(program);
  if (walk.num_items() < arguments.num_items) arrays.ZeroThoseOnEdges(context);
  context.ParallelFor(std::ssize(tasks), [&](int64_t task, int worker) {
    sinks.Begin(task, workers[worker].arrays());
    workers[worker].Run(tasks[task]);
    sinks.End(task);
  });
  sinks.Merge(context);
  arrays.Finish(context);
}

}  // namespace

void RunPass(const Context& context, const Topology& topology, const Pass& pass,
             const PassArguments& arguments) {
  if (arguments.wide_type == kFloat64) {
    Run<double>(context, topology, pass, arguments, Float64KernelFor);
  } else {
    Run<float>(context, topology, pass, arguments, Float32KernelFor);
  }
}

}  // namespace edgefold::internal::cpu
