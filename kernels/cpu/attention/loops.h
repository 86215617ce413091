#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_LOOPS_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_LOOPS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/dtype.h"
#include "kernels/ops.h"

namespace edgefold::internal::cpu {

// The new value of each element x of a buffer, given a constant c and, for the
// last three, the matching element y of another buffer.
enum class Elementwise : uint8_t {
  kExp,
  kLog,
  kScale,         // c * x
  kLeaky,         // x > 0 ? x : c * x
  kZeroIfMasked,  // x == -inf ? 0 : x
  kOneIfZero,     // x == 0 ? 1 : x
  kTimes,         // x * y
  kWeighedBy,     // y == 0 ? 0 : x * y, so a NaN in x stops at a weight of 0
  kTimesSlopeAt,  // y > 0 ? x : c * x
};

// What the backward pass reads of each destination, side by side in one row, so
// that an edge gathers it all at once. Each part has a value for each head.
enum Statistic : uint8_t {
  kMaximum,   // Of the scores.
  kLogOfSum,  // Of exp(score - maximum).
  kMean,      // Of values . gradient, by weight.
  kOwnScore,  // The destination's half of a GAT's score, for gat_backward.h.
};

// Computes a task's weights again, and the gradients of its scores.
struct Reweighing {
  const Term& statistics;
  int64_t heads;
  // Both are updated in place. The first holds the scores, and the second,
  // which may be null, values . gradient.
  std::byte* weights;
  std::byte* gradients;
};

// The single-threaded SIMD loops of softmax and attention, for one element
// type. Each `buffer` is the data of an EdgeBuffer.
struct AttentionLoops {
  // Sets buffer = buffer op rows, or just copies without an op. `rows` is wide.
  void (*combine_rows)(std::optional<Op>, const Term& rows, int64_t heads,
                       Range positions, std::byte* buffer);
  void (*transform)(Elementwise, double c, int64_t size, std::byte* x,
                    const std::byte* y);
  // Writes each row's sum or max. The max of no scores may be 0 or -inf.
  void (*reduce)(const PackedRows&, const Reduction&, const Sink& out);
  void (*reweigh)(const Reweighing&, Range positions);
  // As that, from the sources' halves of a GAT's scores. In place of the
  // gradients it writes the weights times leaky_relu's slopes, and to `means`
  // those times kMean.
  void (*reweigh_gat)(const Reweighing&, double negative_slope,
                      std::byte* means, Range positions);
  // Like Kernels::reduce_rows, for a kPerHead message with a third term. It
  // sums terms[1] * (the slope of leaky_relu at terms[0] + terms[2]).
  void (*sum_slopes)(const Message&, const Reduction&, const Sink&);
  bool (*has_zero)(int64_t size, const std::byte* buffer);
  // Returns the first of these rows of `out` that has a NaN, or else
  // `rows.end`.
  int64_t (*find_nan)(const Sink& out, int64_t width, Range rows);
};

const AttentionLoops& AttentionLoopsFor(DType dtype);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_LOOPS_H_
