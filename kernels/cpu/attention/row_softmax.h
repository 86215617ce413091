#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_ROW_SOFTMAX_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_ROW_SOFTMAX_H_

#include <functional>

#include "kernels/cpu/attention/edge_buffer.h"
#include "kernels/cpu/attention/row_pass.h"
#include "kernels/tensor.h"

namespace edgefold::internal::cpu {

// Turns a task's scores into weights, by way of each destination's statistics.
// Those are wide and contiguous; see AttentionSpec.
class RowSoftmax {
 public:
  // Puts a task's scores in its first buffer.
  using Scorer = RowPass::Body;

  RowSoftmax(RowPass& pass, const TensorView& maxima, const TensorView& sums);

  // For a pass by destination, before any Normalize. A hub's statistics are
  // merged from those of its segments.
  void MeasureHubs(const Scorer& score) const;
  // Also writes the statistics of the task's rows.
  void Normalize(const RowPass::Task& task) const;

  // For any pass, once all the statistics are known.
  void Reapply(EdgeBuffer& scores) const;

 private:
  // Leaves exp(score - the maximum) in the buffer. `maxima` gives each position
  // its row of `maxima_out`.
  void Measure(const RowPass::Task& task, const Term& maxima,
               const Sink& maxima_out, const Sink& sums_out) const;

  RowPass& pass_;
  const AttentionLoops& loops_;
  Term maxima_;
  Term sums_;
  Sink maxima_out_;
  Sink sums_out_;
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_ROW_SOFTMAX_H_
