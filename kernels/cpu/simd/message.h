// What the SIMD kernels are given: how to form a message, and where it goes.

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

// One operand of a message. Its elements have the kernel's type T, or, if T is
// a half type and `wide` is set, are float.
struct Term {
  const std::byte* data;
  int64_t row_bytes;
  IndexView rows;  // By position in the CSR.
  const Shape* features;
  Op op;
  bool wide;
  bool far = false;  // Its rows are scattered over more than a core's cache.
  bool zero_absorbs = false;  // As in Formula, for a kMul.
  bool splat = false;         // One value serves a whole run.
};

// An output, of T or float in the same way.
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

// The rows of a staged array, as kernels of `dtype` read and write them.
Term TermOf(const TensorView& array, DType dtype, IndexView rows);
Sink SinkOf(const TensorView& array, DType dtype);

// The messages that have code of their own. kGeneral interprets any other.
enum class MessageKind : uint8_t {
  kCopy,     // x
  kScaled,   // x times a scalar, which is wide and stored by position
  kPerHead,  // x times a scalar for each head
  kPair,     // x op y
  kGeneral,
};

// A message's features are runs of `width` elements along its innermost axis,
// which is the one that vectors cover.
struct Message {
  // A run is summed into one element; otherwise it is kept.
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

// Lays out the message and chooses its kind. No size may be 0. Only sums into
// rows have code for kPerHead, which `flatten_heads` allows.
Message PlanMessage(std::vector<Term> terms, const Shape& out,
                    bool flatten_heads);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_SIMD_MESSAGE_H_
