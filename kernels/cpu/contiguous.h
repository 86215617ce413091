// Kernels need each row's features contiguous and aligned to their type; rows
// may be any distance apart. Other layouts, and other types, go through a copy.

#ifndef EDGEFOLD_KERNELS_CPU_CONTIGUOUS_H_
#define EDGEFOLD_KERNELS_CPU_CONTIGUOUS_H_

#include <cstdint>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/tensor.h"

namespace edgefold::internal::cpu {

// `view` itself if kernels can read it as `dtype`, else a copy that they can.
Array ReadableAs(const Context& context, const TensorView& view, DType dtype);

// `view` itself if kernels can write it as `dtype`, else scratch memory, which
// FinishOutput then copies to `view`.
Array WritableAs(const TensorView& view, DType dtype);
void FinishOutput(const Context& context, const Array& staged,
                  const TensorView& view);

// For a staged output that is not empty.
void FillWithZeros(const Context& context, const TensorView& view);

// For any output.
void WriteZeros(const Context& context, const TensorView& view);

// The bytes that staging has copied so far, for tests of the zero-copy promise.
int64_t CopiedBytes();

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_CONTIGUOUS_H_
