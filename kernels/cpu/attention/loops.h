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

// What becomes of each element x of a buffer, given a constant c and perhaps
// the matching element y of another.
enum class Elementwise : uint8_t {
  kExp,
  kScale,         // c * x
  kLeaky,         // x > 0 ? x : c * x
  kZeroIfMasked,  // x == -inf ? 0 : x
  kOneIfZero,     // x == 0 ? 1 : x
  kTimes,         // x * y
  kTimesSlopeAt,  // y > 0 ? x : c * x
};

// The single-threaded SIMD loops of softmax and attention, for one element
// type. A buffer is wide, and has a value for each head of the positions
// [begin, end).
struct AttentionLoops {
  // buffer = buffer op rows; or, with no op, = rows. The rows are wide.
  void (*combine_rows)(std::optional<Op>, const Term& rows, int64_t heads,
                       Range positions, std::byte* buffer);
  void (*transform)(Elementwise, double c, int64_t size, std::byte* x,
                    const std::byte* y);
  // As reduce_rows, for the sum of a kPerHead message whose first term is
  // replaced by leaky_relu's slope at the sum of its first and its third.
  void (*sum_slopes)(const Message&, const Reduction&, const Sink&);
};

const AttentionLoops& AttentionLoopsFor(DType dtype);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_LOOPS_H_
