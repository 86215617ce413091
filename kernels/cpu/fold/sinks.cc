#include "kernels/cpu/fold/sinks.h"

#include <Eigen/Core>
#include <algorithm>
#include <limits>

#include "kernels/cpu/schedule.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cpu {
namespace {

bool Selects(Reducer reducer) {
  return reducer == Reducer::kMax || reducer == Reducer::kMin;
}

template <class T>
void Clear(Reducer reducer, T* values, int32_t* winners, int64_t size) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  if (Selects(reducer)) {
    std::fill_n(values, size,
                reducer == Reducer::kMax ? -kInfinity : kInfinity);
  } else if (reducer == Reducer::kProd) {
    std::fill_n(values, size, 1);
  } else {
    std::fill_n(values, size, 0);
  }
  if (winners != nullptr) std::fill_n(winners, size, 0);
}

}  // namespace

template <class T>
Sinks<T>::Sinks(const Pass& pass, const Walk& walk,
                std::span<const WalkTask> tasks,
                std::span<const ArrayRows> arrays)
    : walk_(walk), tasks_(tasks), arrays_(arrays) {
  int64_t segments = 0;
  for (const WalkTask& task : tasks) {
    if (task.segment < 0) continue;
    ++segments;
    if (long_rows_.empty() ||
        long_rows_.back()[0].first_row != task.first_row) {
      long_rows_.emplace_back(&task, 1);
    } else {
      long_rows_.back() = {long_rows_.back().data(), &task + 1};
    }
  }
  for (const Instruction& instruction : pass.instructions) {
    if (!instruction.is_sink()) continue;
    Sink& sink = sinks_.emplace_back(Sink{&instruction,
                                          instruction.out_size(),
                                          instruction.out.lookup < 0,
                                          {},
                                          {}});
    const int64_t size =
        sink.size * (sink.is_total ? std::ssize(tasks) : segments);
    if (size > 0) sink.partials = Allocate<T>(size);
    if (size > 0 && instruction.winners >= 0)
      sink.partial_winners = Allocate<int32_t>(size);
  }
}

template <class T>
T* Sinks<T>::RowOf(const Sink& sink, int64_t row) const {
  const ArrayRows& array = arrays_[sink.instruction->out.index];
  return reinterpret_cast<T*>(array.data) + row * array.stride;
}

template <class T>
int32_t* Sinks<T>::WinnersOf(const Sink& sink, int64_t row) const {
  if (sink.instruction->winners < 0) return nullptr;
  const ArrayRows& array = arrays_[sink.instruction->winners];
  return reinterpret_cast<int32_t*>(array.data) + row * array.stride;
}

template <class T>
void Sinks<T>::Begin(int64_t task, std::span<ArrayRows> arrays) const {
  const WalkTask& rows = tasks_[task];
  for (const Sink& sink : sinks_) {
    const Instruction& instruction = *sink.instruction;
    const int out = instruction.out.index;
    if (const int64_t partial = sink.is_total ? task : rows.segment;
        partial >= 0) {
      T* values = &sink.partials[partial * sink.size];
      int32_t* winners = nullptr;
      arrays[out] = {reinterpret_cast<std::byte*>(values), 0};
      if (instruction.winners >= 0) {
        winners = &sink.partial_winners[partial * sink.size];
        arrays[instruction.winners] = {reinterpret_cast<std::byte*>(winners),
                                       0};
      }
      Clear(instruction.reducer, values, winners, sink.size);
      continue;
    }
    arrays[out] = arrays_[out];
    if (instruction.winners >= 0)
      arrays[instruction.winners] = arrays_[instruction.winners];
    const int64_t together =
        arrays_[out].stride == sink.size ? rows.end_row - rows.first_row : 1;
    for (int64_t row = rows.first_row; row < rows.end_row; row += together)
      Clear(instruction.reducer, RowOf(sink, row), WinnersOf(sink, row),
            together * sink.size);
  }
}

template <class T>
void Sinks<T>::FinishRow(const Sink& sink, int64_t row) const {
  const Instruction& instruction = *sink.instruction;
  const auto degree = static_cast<T>(walk_.Degree(row));
  T* const values = RowOf(sink, row);
  if (instruction.code == Instruction::Code::kCount) {
    *values = degree;
  } else if (instruction.reducer == Reducer::kMean && degree > 1) {
    Eigen::Array<T, Eigen::Dynamic, 1>::Map(values, sink.size) /= degree;
  } else if (Selects(instruction.reducer) && degree == 0) {
    std::fill_n(values, sink.size, 0);
  }
}

template <class T>
void Sinks<T>::End(int64_t task) const {
  const WalkTask& rows = tasks_[task];
  if (rows.segment >= 0) return;
  for (const Sink& sink : sinks_) {
    const Instruction& instruction = *sink.instruction;
    if (instruction.reducer == Reducer::kSum &&
        instruction.code != Instruction::Code::kCount)
      continue;
    for (int64_t row = rows.first_row; row < rows.end_row; ++row)
      FinishRow(sink, row);
  }
}

// The row of a product is never cut, so the reducer is a sum, a max or a min.
template <class T>
void Sinks<T>::MergePartials(const Sink& sink, int64_t first, int64_t count,
                             int64_t row) const {
  using Row = Eigen::Array<T, Eigen::Dynamic, 1>;
  const Reducer reducer = sink.instruction->reducer;
  T* const total = RowOf(sink, row);
  int32_t* const winners = WinnersOf(sink, row);
  Clear(reducer, total, winners, sink.size);
  for (int64_t at = first * sink.size; at < (first + count) * sink.size;
       at += sink.size) {
    const T* next = &sink.partials[at];
    if (!Selects(reducer)) {
      Row::Map(total, sink.size) += Row::Map(next, sink.size);
      continue;
    }
    for (int64_t i = 0; i < sink.size; ++i) {
      if (!Displaces(reducer == Reducer::kMax, next[i], total[i])) continue;
      total[i] = next[i];
      if (winners != nullptr) winners[i] = sink.partial_winners[at + i];
    }
  }
}

template <class T>
void Sinks<T>::Merge(const Context& context) const {
  for (const Sink& sink : sinks_) {
    if (sink.is_total) {
      MergePartials(sink, 0, std::ssize(tasks_), 0);
      continue;
    }
    context.ParallelRanges(
        std::ssize(long_rows_), EdgesPerTask(sink.size),
        [&](int64_t begin, int64_t end) {
          for (const auto segments :
               std::span(long_rows_).subspan(begin, end - begin)) {
            MergePartials(sink, segments[0].segment, std::ssize(segments),
                          segments[0].first_row);
            FinishRow(sink, segments[0].first_row);
          }
        });
  }
}

template class Sinks<float>;
template class Sinks<double>;

}  // namespace edgefold::internal::cpu
