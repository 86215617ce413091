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

// One wide value for each head of each edge of a task. It is all that softmax
// and attention hold for each edge, and it stays in the cache.
class EdgeBuffer {
 public:
  // `dtype` is the type of the features.
  EdgeBuffer(DType dtype, int64_t heads, int64_t most_edges);

  // From now on it stands for the positions that `offsets` spans.
  void Cover(std::span<const int64_t> offsets);
  Range positions() const { return positions_; }
  std::byte* data() const { return data_.get(); }

  void SumHeads(const HeadSums& sums);
  // The terms are wide.
  void Load(const Term& rows) { Combine(std::nullopt, rows); }
  void Combine(std::optional<Op> op, const Term& rows);
  void Transform(Elementwise op, double constant = 0,
                 const EdgeBuffer* other = nullptr);

  // The sinks are wide, and have a column for each head.
  void Reduce(Reducer reducer, std::span<const int64_t> offsets, Sink out);
  void Store(Sink out);

  // For kernels of the features' type.
  Term AsTerm() const;

 private:
  DType dtype_;
  int64_t heads_;
  const AttentionLoops* loops_;
  const Kernels* wide_kernels_;
  Buffer<std::byte> data_;
  Range positions_{};
  Message copy_;  // Of the buffer, for the wide kernels.
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_ATTENTION_EDGE_BUFFER_H_
