// What the SIMD kernels are given: how to form a message, and where it goes.
//
// Take u_mul_e_sum on the edges 2->0, 0->1 and 1->0, with float32 x of shape
// (3, 64) and w of shape (3,). An edge's position is its index in the CSR by
// destination, so positions 0, 1 and 2 hold the edges 2, 0 and 1. The Message
// is kScaled, with one run of width 64, and these terms:
//
//   x   row_bytes = 256   rows = {1, 2, 0}
//   w   row_bytes = 4     rows = {2, 0, 1}   splat

#ifndef EDGEFOLD_KERNELS_CPU_SIMD_MESSAGE_H_
#define EDGEFOLD_KERNELS_CPU_SIMD_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/layout/broadcast.h"
#include "kernels/ops.h"
#include "kernels/tensor.h"
#include "kernels/topology/indices.h"

namespace edgefold::internal::cpu {

struct Range {
  int64_t begin;
  int64_t end;
};

// One operand of a message. Its elements have the kernel's type T, unless
// `wide` is set. The wide type is that of the arithmetic: float for a half T.
struct Term {
  const std::byte* data;
  int64_t row_bytes;
  IndexView rows;  // The row to read at each position.
  const Shape* features;
  Op op;
  bool wide;
  bool far = false;  // Its rows are scattered over more than a core's cache.
  bool zero_absorbs = false;  // As in Chain, for a kMul.
  bool splat = false;         // One value serves a whole run.
};

// An output array. `wide` has the same meaning as in Term.
struct Sink {
  std::byte* data;
  int64_t row_bytes;
  IndexView rows;  // By position, for outputs with a row for each edge.
  bool wide;
  int32_t* winners = nullptr;  // Contiguous.

  // The rows from `row` on, when each has `width` elements.
  Sink FromRow(int64_t row, int64_t width) const {
    return {data + row * row_bytes, row_bytes, rows, wide,
            winners == nullptr ? nullptr : winners + row * width};
  }
};

// These view an array from ReadableAs or WritableAs, for kernels of `dtype`.
Term TermOf(const TensorView& array, DType dtype, IndexView rows);
Sink SinkOf(const TensorView& array, DType dtype);

// The messages that have code of their own. Any other is packed (packed.h).
enum class MessageKind : uint8_t {
  kCopy,     // x
  kScaled,   // x times a scalar, which is wide and stored by position
  kPerHead,  // The same, with a scalar for each head
  kPair,     // x op y
  kGeneral,
};

// A message's features are cut into runs. A run is the `width` elements of the
// innermost axis, which SIMD vectors cover. `runs` locates each in every term.
struct Message {
  // Whether each run is summed into one element, as by dot, or is kept whole.
  bool sums_runs = false;
  MessageKind kind = MessageKind::kGeneral;
  std::vector<Term> terms;
  int64_t width = 1;
  int64_t head_width = 0;     // For kPerHead, whose one run has every head.
  double negative_slope = 0;  // For AttentionLoops::sum_slopes.
  OffsetTable runs;

  int64_t size() const { return runs.kept() * runs.summed() * width; }
  int64_t out_size() const { return runs.kept() * (sums_runs ? 1 : width); }
};

std::vector<FeatureAxis> AxesOf(const std::vector<Term>& terms,
                                const Shape& out);

// Lays out the message and chooses its kind. No axis may have size 0. Set
// `flatten_heads`, which allows kPerHead, only for a sum into rows.
Message PlanMessage(std::vector<Term> terms, const Shape& out,
                    bool flatten_heads);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_SIMD_MESSAGE_H_
