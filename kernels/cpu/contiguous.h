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
void FinishOutput(const Context& context, const Array& written,
                  const TensorView& view);

// `view` must come from WritableAs, and must not be empty.
void FillWithZeros(const Context& context, const TensorView& view);

// Like FillWithZeros, but for a view of any layout and size.
void WriteZeros(const Context& context, const TensorView& view);

// The bytes copied by these functions, for tests of the zero-copy promise.
int64_t CopiedBytes();

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_CONTIGUOUS_H_
