#ifndef EDGEFOLD_KERNELS_CPU_REDUCE_PACKER_H_
#define EDGEFOLD_KERNELS_CPU_REDUCE_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/cpu/simd/packed.h"
#include "kernels/dtype.h"

namespace edgefold::internal::cpu {

// Forms any message in a packed buffer (simd/packed.h), one step at a time for
// a block of edges. So a narrow or a broadcast term still fills whole vectors.
class Packer {
 public:
  // `out` is the output's features.
  Packer(DType dtype, const std::vector<Term>& terms, const Shape& out);

  // The product of the scalars of a kScaled or a kPerHead message.
  static Packer OfScalars(DType dtype, const Message& message, Shape out);

  int64_t out_size() const { return out_size_; }
  // How many edges' values stay in the L1 cache.
  int64_t edges_per_block() const;
  int64_t BufferBytes(int64_t edges) const;

  // Both buffers need BufferBytes. The result is in one of them, which is the
  // first unless features are summed.
  PackedRows Form(Range positions, std::byte* values, std::byte* spare) const;

 private:
  struct Factor {
    Term term;
    Expansion expansion;
  };

  void PlanSums(const std::vector<Term>& terms, const Shape& sums);
  std::vector<Factor> FactorsOf(const std::vector<Term>& terms,
                                const Shape& out);
  void Dot(Range positions, std::byte* values) const;

  const Kernels* kernels_;
  DType dtype_;
  int64_t out_size_;
  int64_t most_size_;  // The elements of the widest value, for one edge.
  // The steps, in order. A tuned dot product replaces the two that follow it.
  std::optional<Message> dot_;
  std::vector<Factor> before_sums_;
  std::vector<AxisSum> sums_;  // For one edge.
  // The first stands for the sums, which may have to be broadcast.
  std::vector<Factor> after_sums_;
};

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_REDUCE_PACKER_H_
