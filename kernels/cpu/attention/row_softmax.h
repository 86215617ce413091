#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_ROW_SOFTMAX_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_ROW_SOFTMAX_H_

#include "kernels/cpu/attention/edge_buffer.h"
#include "kernels/cpu/attention/row_pass.h"
#include "kernels/tensor.h"

namespace edgefold::internal::cpu {

// Turns the scores in a task's first buffer into weights. Each destination's
// statistics, `maxima` and `sums` in AttentionOutputs, are wide and contiguous.
class RowSoftmax {
 public:
  RowSoftmax(RowPass& pass, const TensorView& maxima, const TensorView& sums);

  // Finds the hubs' statistics, calling `score` to fill each segment's buffer.
  // Call it before Normalize. Both need a pass by destination.
  void MeasureHubs(const RowPass::Body& score) const;
  // Computes the weights, and writes the statistics of rows that are not hubs.
  void Normalize(const RowPass::Task& task) const;

 private:
  // Writes the task's statistics, and leaves exp(score - maximum) in the
  // buffer. `maxima` must read `maxima_out` by position.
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
