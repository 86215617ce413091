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
// last two, the matching element y of another buffer.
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
// type. Each `buffer` is the data of an EdgeBuffer.
struct AttentionLoops {
  // Sets buffer = buffer op rows, or just copies without an op. `rows` is wide.
  void (*combine_rows)(std::optional<Op>, const Term& rows, int64_t heads,
                       Range positions, std::byte* buffer);
  void (*transform)(Elementwise, double c, int64_t size, std::byte* x,
                    const std::byte* y);
  // Like Kernels::reduce_rows, for a kPerHead message with a third term. It
  // sums terms[1] * (the slope of leaky_relu at terms[0] + terms[2]).
  void (*sum_slopes)(const Message&, const Reduction&, const Sink&);
};

const AttentionLoops& AttentionLoopsFor(DType dtype);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_LOOPS_H_
