// The arithmetic of a reduction over ranks. MPI's own has no half types, may
// drop a NaN in max, and does not promise every rank the same bits.

#ifndef EDGEFOLD_KERNELS_MPI_COMBINE_H_
#define EDGEFOLD_KERNELS_MPI_COMBINE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/dtype.h"
#include "kernels/ops.h"

namespace edgefold::internal {

// Throws unless arrays of `dtype` can be reduced over ranks by `reducer`.
void CheckCombinable(Reducer reducer, DType dtype);

// Splits a complex type into two of its real type. Other types have one part.
struct RealParts {
  explicit RealParts(DType whole);
  DType dtype;
  int64_t per_element;
};

// out[i] is the reduction of terms[0][i], terms[1][i], ... in that order. A
// mean is their sum over `divisor`. `out` may be one of the terms.
void Combine(Reducer reducer, DType dtype,
             std::span<const std::byte* const> terms, int64_t count,
             double divisor, std::byte* out);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_COMBINE_H_
