#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/reduce/evaluate.h"
#include "kernels/cpu/reduce/operands.h"
#include "kernels/cpu/schedule.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/layout/broadcast.h"
#include "kernels/layout/element_types.h"
#include "kernels/message/arithmetic.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cpu {
namespace {

// Adds the winning messages of some destinations to some output columns.
struct Scatter {
  template <class T>
  static Wide<T> Read(const Term& term, int64_t position, int64_t element) {
    const std::byte* row = term.data + term.rows[position] * term.row_bytes;
    return term.wide
               ? reinterpret_cast<const Wide<T>*>(row)[element]
               : Convert<Wide<T>>(reinterpret_cast<const T*>(row)[element]);
  }

  template <class T, class Out>
  void Add(Range rows, Range columns) const {
    const size_t count = terms.size();
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto degree = static_cast<uint64_t>(csr.Degree(row));
      if (degree == 0) continue;
      const int32_t* ranks = WinnersOf(row);
      const int64_t* at = table.At(columns.begin);
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        for (int64_t i = 0; i < table.summed(); ++i, at += count + 1) {
          const auto rank = static_cast<uint32_t>(ranks[at[count]]);
          if (rank >= degree) continue;
          const int64_t position = csr.offsets()[row] + rank;
          Wide<T> value = Read<T>(terms[0], position, at[0]);
          for (size_t t = 1; t < count; ++t) {
            const Wide<T> next = Read<T>(terms[t], position, at[t]);
            value = ApplyOp(terms[t].op, value, next);
          }
          Out& sum = out.data<Out>()[ids[position] * out.strides()[0] + column];
          sum = Convert<Out>(Convert<Wide<T>>(sum) + value);
        }
      }
    }
  }

  const int32_t* WinnersOf(int64_t row) const {
    return winners.data<const int32_t>() + row * winners.strides()[0];
  }

  const Csr& csr;
  const std::vector<Term>& terms;
  const TensorView& winners;
  const OffsetTable& table;  // Of the terms, and then the winners.
  IndexView ids;             // The output row of each position.
  const TensorView& out;
};

auto ChooseLoop(DType dtype, DType out_dtype) {
  return VisitFeatureType(dtype, [&]<class T>() {
    return out_dtype == dtype ? &Scatter::Add<T, T> : &Scatter::Add<T, Wide<T>>;
  });
}

OffsetTable TableOf(const std::vector<Term>& terms, const Chain& chain) {
  std::vector<const Shape*> shapes;
  shapes.reserve(terms.size() + 1);
  for (const Term& term : terms) shapes.push_back(term.features);
  shapes.push_back(&chain.inputs.back().features);
  return {MergeAxes(shapes, chain.out().features), shapes.size()};
}

// The gradient of copy_u_max. Each task takes some columns of every row.
class CopyScatter {
 public:
  CopyScatter(const Csr& csr, DType dtype, const Term& values,
              const TensorView& winners, IndexView ids)
      : csr_(csr),
        dtype_(dtype),
        wide_(Widen(dtype)),
        values_(values),
        winners_(winners),
        ids_(ids),
        width_(winners.size() / csr.num_rows()),
        line_(kCacheLine / wide_.size()) {}

  void Run(const Context& context, const TensorView& out) const {
    // With fewer lines each, tasks would often write to each other's.
    constexpr int64_t kLeastLines = 3;
    const bool is_small = csr_.num_rows() < EdgesPerTask(width_);
    const Context workers = is_small ? Context(1) : context;
    const int64_t threads = workers.num_threads();
    const int64_t lines = (width_ + line_ - 1) / line_;
    const int64_t tasks =
        std::clamp<int64_t>(width_ / line_ / kLeastLines, 1, threads);
    // Slices of rows that do not start on a line move each line twice.
    if (lines > 1 &&
        tasks < (width_ % line_ == 0 ? threads : std::min<int64_t>(threads, 2)))
      return InSlices(workers, out);
    const Array sums = WritableAs(out, wide_);
    FillWithZeros(workers, sums);
    workers.ParallelFor(tasks, [&](int64_t task, int /*worker*/) {
      const Range columns{lines * task / tasks * line_,
                          std::min(width_, lines * (task + 1) / tasks * line_)};
      Add(sums.data() + columns.begin * wide_.size(), sums.strides()[0],
          columns);
    });
    FinishOutput(context, sums, out);
  }

 private:
  void Add(std::byte* sums, int64_t stride, Range columns) const {
    KernelsFor(dtype_).scatter_to_winners(
        {csr_.offsets(),
         values_,
         winners_.data<int32_t>(),
         winners_.strides()[0],
         {sums, stride * wide_.size(), ids_, true}},
        {0, csr_.num_rows()}, columns);
  }

  // A task sums one cache line of columns in a buffer that has no others,
  // or 1.5 lines if that avoids a second round in which most threads would be
  // idle.
  void InSlices(const Context& context, const TensorView& out) const {
    const int64_t threads = context.num_threads();
    const int64_t wider = line_ * 3 / 2;
    const int64_t step =
        width_ > line_ * threads && width_ <= wider * threads ? wider : line_;
    const int64_t tasks = (width_ + step - 1) / step;
    const int64_t rows = out.shape()[0];
    const Array written = WritableAs(out, out.dtype());
    std::vector<Array> buffers;
    while (std::ssize(buffers) < std::min(threads, tasks))
      buffers.push_back(Array::Empty({rows, step}, wide_));
    const int64_t size = out.dtype().size();
    context.ParallelFor(tasks, [&](int64_t task, int worker) {
      const Range columns{task * step, std::min(width_, (task + 1) * step)};
      const int64_t count = columns.end - columns.begin;
      std::byte* const sums = buffers[worker].data();
      std::memset(sums, 0, rows * count * wide_.size());
      Add(sums, count, columns);
      const Sink sink{written.data() + columns.begin * size,
                      written.strides()[0] * size,
                      {},
                      false};
      KernelsFor(out.dtype()).store_packed({sums, count, {0, rows}}, sink);
    });
    FinishOutput(context, written, out);
  }

  const Csr& csr_;
  DType dtype_;
  DType wide_;
  const Term& values_;
  const TensorView& winners_;
  IndexView ids_;  // The output row of each position.
  int64_t width_;
  int64_t line_;  // The columns in one cache line.
};

}  // namespace

void FollowWinners(const Context& context, const Topology& topology,
                   const Chain& chain, std::span<const TensorView> inputs,
                   const TensorView& out) {
  const TensorView& winners = inputs.back();
  const Csr& csr = topology.GroupedBy(context, Axis::kDst);
  const Operands operands(context, {topology, csr}, chain, inputs);
  const OffsetTable table =
      winners.size() == 0 ? OffsetTable() : TableOf(operands.terms(), chain);
  // Two destinations can add to the same source or label, but never to one
  // edge.
  const Axis axis = chain.out().axis;
  const bool collides = axis == Axis::kSrc || axis == Axis::kLabel;
  const bool adds = collides || table.summed() > 1;
  const DType dtype = operands.dtype();
  const IndexView ids = topology.Ids(context, csr, axis);
  if (winners.size() == 0) return WriteZeros(context, out);
  const Term& first = operands.terms().front();
  const Shape& features = chain.out().features;
  if (collides && operands.terms().size() == 1 && !first.wide &&
      chain.inputs[0].axis == Axis::kDst && *first.features == features &&
      chain.inputs.back().features == features &&
      Widen(out.dtype()) == Widen(dtype)) {
    return CopyScatter(csr, dtype, first, winners, ids).Run(context, out);
  }

  const Array written =
      WritableAs(out, out.dtype() == dtype && !adds ? dtype : Widen(dtype));
  FillWithZeros(context, written);
  const auto loop = ChooseLoop(dtype, written.dtype());
  const Scatter scatter{csr, operands.terms(), winners, table, ids, written};
  const int64_t rows = csr.num_rows();
  const int64_t columns = table.kept();
  const int64_t rows_per_task = EdgesPerTask(columns * table.summed());
  if (collides) {
    // Threads take columns, so each element is added to in one fixed order.
    const int64_t line = kCacheLine / written.dtype().size();
    const int64_t lines = (columns + line - 1) / line;
    // If rows do not start on a cache line, neighbouring tasks write to the
    // same lines. Larger tasks make that rarer.
    const int64_t least_lines = columns % line == 0 ? 1 : 4;
    const int64_t tasks =
        std::min({std::max<int64_t>(lines / least_lines, 1),
                  rows / rows_per_task + 1, int64_t{context.num_threads()}});
    const auto first_column = [&](int64_t task) {
      return std::min(columns, lines * task / tasks * line);
    };
    context.ParallelFor(tasks, [&](int64_t task, int /*worker*/) {
      (scatter.*loop)({0, rows}, {first_column(task), first_column(task + 1)});
    });
  } else {
    context.ParallelRanges(rows, rows_per_task,
                           [&](int64_t begin, int64_t end) {
                             (scatter.*loop)({begin, end}, {0, columns});
                           });
  }
  FinishOutput(context, written, out);
}

}  // namespace edgefold::internal::cpu
