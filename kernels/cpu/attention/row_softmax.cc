#include "kernels/cpu/attention/row_softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/array.h"

namespace edgefold::internal::cpu {
namespace {

// Merges the statistics of a hub's segments, as a running softmax does. A
// segment whose scores are all -inf has a sum of 0, and is skipped.
template <class T>
void MergeStatistics(const RowSchedule::Hub& hub, int64_t heads,
                     const Array& maxima, const Array& sums,
                     const Sink& maxima_out, const Sink& sums_out) {
  for (int64_t head = 0; head < heads; ++head) {
    T largest = -std::numeric_limits<T>::infinity();
    T total = 0;
    for (int64_t s = hub.first_segment; s < hub.end_segment; ++s) {
      const T maximum = maxima.data<T>()[s * heads + head];
      const T sum = sums.data<T>()[s * heads + head];
      if (sum == 0) continue;
      const T next = std::max(largest, maximum);
      total = total * std::exp(largest - next) + sum * std::exp(maximum - next);
      largest = next;
    }
    reinterpret_cast<T*>(maxima_out.data)[head] = total == 0 ? 0 : largest;
    reinterpret_cast<T*>(sums_out.data)[head] = total == 0 ? 1 : total;
  }
}

}  // namespace

RowSoftmax::RowSoftmax(RowPass& pass, const TensorView& maxima,
                       const TensorView& sums)
    : pass_(pass),
      loops_(AttentionLoopsFor(pass.dtype())),
      maxima_(pass.Rows(maxima, Axis::kDst)),
      sums_(pass.Rows(sums, Axis::kDst)),
      maxima_out_(SinkOf(maxima, pass.dtype())),
      sums_out_(SinkOf(sums, pass.dtype())) {}

void RowSoftmax::Measure(const RowPass::Task& task, const Term& maxima,
                         const Sink& maxima_out, const Sink& sums_out) const {
  EdgeBuffer& scores = task.buffers[0];
  const int64_t size = (std::ssize(task.offsets) - 1) * pass_.heads();
  scores.Reduce(Reducer::kMax, task.offsets, maxima_out);
  loops_.transform(Elementwise::kZeroIfMasked, 0, size, maxima_out.data,
                   nullptr);
  scores.Combine(Op::kSub, maxima);
  scores.Transform(Elementwise::kExp);
  scores.Reduce(Reducer::kSum, task.offsets, sums_out);
}

void RowSoftmax::MeasureHubs(const RowPass::Body& score) const {
  const int64_t heads = pass_.heads();
  const int64_t segments = pass_.schedule().num_segments();
  if (segments == 0) return;
  const DType wide = Widen(pass_.dtype());
  const Array maxima = Array::Empty({segments, heads}, wide);
  const Array sums = Array::Empty({segments, heads}, wide);
  pass_.RunSegments([&](const RowPass::Task& task) {
    score(task);
    const Sink own = SinkOf(maxima, wide).FromRow(task.first, heads);
    Measure(task, {own.data, 0, {}, nullptr, Op::kMul, false}, own,
            SinkOf(sums, wide).FromRow(task.first, heads));
  });
  const auto merge =
      wide == kFloat64 ? MergeStatistics<double> : MergeStatistics<float>;
  for (const RowSchedule::Hub& hub : pass_.schedule().hubs()) {
    merge(hub, heads, maxima, sums, maxima_out_.FromRow(hub.row, heads),
          sums_out_.FromRow(hub.row, heads));
  }
}

void RowSoftmax::Normalize(const RowPass::Task& task) const {
  EdgeBuffer& scores = task.buffers[0];
  if (task.is_segment) {
    scores.Combine(Op::kSub, maxima_);
    scores.Transform(Elementwise::kExp);
  } else {
    const int64_t heads = pass_.heads();
    const Sink sums = sums_out_.FromRow(task.first, heads);
    Measure(task, maxima_, maxima_out_.FromRow(task.first, heads), sums);
    loops_.transform(Elementwise::kOneIfZero, 0,
                     (std::ssize(task.offsets) - 1) * heads, sums.data,
                     nullptr);
  }
  scores.Combine(Op::kDiv, sums_);
}

}  // namespace edgefold::internal::cpu
