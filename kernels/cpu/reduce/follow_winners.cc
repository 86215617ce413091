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
#include "kernels/layout/strided.h"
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

// A task takes one cache line of columns, or 1.5 if that avoids a second round
// of tasks in which most threads would be idle.
int64_t ColumnsPerTask(int64_t width, int64_t line, int64_t threads) {
  const int64_t wider = line * 3 / 2;
  return width > line * threads && width <= wider * threads ? wider : line;
}

// The gradient of copy_u_max. A task sums a few columns, in a buffer that has
// no others. That is far more likely than the output to stay in the cache, and
// no two threads write to one line of it.
void ScatterCopies(const Context& context, const Csr& csr, DType dtype,
                   const Term& values, const TensorView& winners, IndexView ids,
                   const TensorView& out) {
  const DType wide = Widen(dtype);
  const int64_t rows = out.shape()[0];
  const int64_t width = out.size() / rows;
  const auto add = [&](const TensorView& sums, Range columns) {
    FillWithZeros(Context(1), sums);
    KernelsFor(dtype).scatter_to_winners(
        {csr.offsets(),
         values,
         winners.data<int32_t>(),
         winners.strides()[0],
         {sums.data(), sums.strides()[0] * wide.size(), ids, true}},
        {0, csr.num_rows()}, columns);
  };
  const int64_t line = kCacheLine / wide.size();
  const Array written = WritableAs(out, out.dtype());
  if (width <= line && out.dtype() == wide) {
    add(written, {0, width});
    return FinishOutput(context, written, out);
  }
  const bool is_small = csr.num_rows() < EdgesPerTask(width);
  const Context workers = is_small ? Context(1) : context;
  const int64_t step = ColumnsPerTask(width, line, workers.num_threads());
  const int64_t tasks = (width + step - 1) / step;
  std::vector<Array> buffers;
  while (std::ssize(buffers) <
         std::min<int64_t>(workers.num_threads(), tasks)) {
    buffers.push_back(Array::Empty({rows, step}, wide));
  }
  const int64_t size = out.dtype().size();
  workers.ParallelFor(tasks, [&](int64_t task, int worker) {
    const Range columns{task * step, std::min(width, (task + 1) * step)};
    const Array& sums = buffers[worker];
    add(sums, columns);
    const Shape shape{rows, columns.end - columns.begin};
    std::byte* to = written.data() + columns.begin * size;
    if (out.dtype() != wide || step != line || shape[1] < line) {
      return CopyFeatures(
          Context(1), Reinterpreted(sums, wide, shape, {step, 1}),
          TensorView(to, out.dtype(), shape, {written.strides()[0], 1}));
    }
    const std::byte* from = sums.data();
    const int64_t row_bytes = written.strides()[0] * size;
    for (int64_t row = 0; row < rows; ++row) {
      constexpr int64_t kRowsAhead = 16;
      __builtin_prefetch(to + std::min(row + kRowsAhead, rows - 1) * row_bytes,
                         1);
      std::memcpy(to + row * row_bytes, from + row * kCacheLine, kCacheLine);
    }
  });
  FinishOutput(context, written, out);
}

}  // namespace

void FollowWinners(const Context& context, const Topology& topology,
                   const Chain& chain, std::span<const TensorView> inputs,
                   const TensorView& out) {
  const TensorView& winners = inputs.back();
  const Csr& csr = topology.GroupedBy(context, Axis::kDst);
  const Operands operands(context, topology, csr, chain, inputs);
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
      chain.inputs.back().features == features) {
    return ScatterCopies(context, csr, dtype, first, winners, ids, out);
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
