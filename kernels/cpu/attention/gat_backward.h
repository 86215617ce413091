// A GAT's backward pass needs no dot product for each edge. With s the weights
// times leaky_relu's slopes, and the other terms as in backward.cc, the
// gradient of a source's score is
//
//   values . (the sum of s * f * g)  -  the sum of s * (out . g)
//
// over its edges. A destination's is alike, with the values and g exchanged.
// The two terms nearly cancel, and both grow with the row. So a long row is
// taken a piece at a time, and the pieces' differences are added up.

#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_GAT_BACKWARD_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_GAT_BACKWARD_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cpu/attention/row_pass.h"
#include "kernels/cpu/attention/steps.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cpu {

class GatBackward {
 public:
  static constexpr int kBuffers = 4;  // That the pass must have.

  // A bias would need the gradient of each edge's score, which is never formed.
  static bool Suits(const AttentionInputs& inputs) {
    return inputs.spec().score == Score::kGat && inputs[Role::kBias] == nullptr;
  }

  // The pass is by the axis of `end`. Both terms are on the destinations.
  GatBackward(const AttentionSpec& spec, const RowPass& pass,
              const AttentionSteps& steps, Role end, const Term& statistics,
              const Term& gradient);

  // Writes the gradients of the end's scores and, by source, of the values. A
  // sink whose data is null is not wanted.
  void Run(const RowPass::Task& task, const Sink& scores,
           const Sink& values) const;

 private:
  // The gradients of the rows from `first_row` on that `offsets` delimit, in
  // the worker's scratch. With few rows, their sums of features stay in the
  // cache.
  const std::byte* Differences(const RowPass::Task& task, int64_t first_row,
                               std::span<const int64_t> offsets) const;
  const std::byte* DifferencesByPieces(const RowPass::Task& task,
                                       int64_t row) const;
  std::byte* Scratch(const RowPass::Task& task, int buffer) const;

  const AttentionSpec& spec_;
  const RowPass& pass_;
  const AttentionSteps& steps_;
  const Term& statistics_;
  const Term& gathered_;  // The values or, by source, the result's gradient.
  Term own_;              // The other of those two, by row.
  int64_t rows_at_once_;
  int64_t buffer_bytes_;
  Buffer<std::byte> scratch_;  // Three buffers for each worker.
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_GAT_BACKWARD_H_
