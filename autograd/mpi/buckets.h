#ifndef EDGEFOLD_AUTOGRAD_MPI_BUCKETS_H_
#define EDGEFOLD_AUTOGRAD_MPI_BUCKETS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/dtype.h"
#include "kernels/mpi/collective.h"

namespace edgefold::internal {

// A gradient in host memory. A complex element counts as two real ones.
struct HostGradient {
  DType dtype;
  int64_t count = 0;
  const std::byte* in = nullptr;  // Null for zeros.
  std::byte* out = nullptr;
};

// Sets each `out` to the sum over ranks of weight * in, over `divisor`. Half
// types travel as float32, and are rounded once.
void ReduceInBuckets(const Collective& collective,
                     std::span<const HostGradient> gradients, double weight,
                     double divisor);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_MPI_BUCKETS_H_
