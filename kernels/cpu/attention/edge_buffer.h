#ifndef EDGEFOLD_KERNELS_CPU_ATTENTION_EDGE_BUFFER_H_
#define EDGEFOLD_KERNELS_CPU_ATTENTION_EDGE_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/cpu/attention/loops.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/runtime/memory.h"
#include "kernels/tensor.h"

namespace edgefold::internal::cpu {

// Scratch memory with one wide value for each edge and head of a task. It is a
// packed buffer (simd/packed.h). Softmax and attention store nothing else per
// edge, and it stays in the cache.
class EdgeBuffer {
 public:
  // `dtype` is the type of the features.
  EdgeBuffer(DType dtype, int64_t heads, int64_t most_edges);

  // Assigns the buffer to the positions that `offsets` spans.
  void Cover(std::span<const int64_t> offsets);
  Range positions() const { return positions_; }
  std::byte* data() const { return data_.get(); }

  void SumHeads(const HeadSums& sums);
  // `rows` must be wide, with a column for each head.
  void Load(const Term& rows) { Combine(std::nullopt, rows); }
  void Combine(std::optional<Op> op, const Term& rows);
  void Transform(Elementwise op, double constant = 0,
                 const EdgeBuffer* other = nullptr);

  bool HasZero() const;

  // `out` must be wide, with a column for each head.
  void Reduce(Reducer reducer, std::span<const int64_t> offsets, Sink out);
  void Store(Sink out);

  // The buffer as an operand of the kernels for the features' type.
  Term AsTerm() const;

 private:
  DType dtype_;
  int64_t heads_;
  const AttentionLoops* loops_;
  const Kernels* wide_kernels_;
  Buffer<std::byte> data_;
  Range positions_{};
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_EDGE_BUFFER_H_
