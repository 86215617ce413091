// Dense operations on arrays of any layout.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_COPY_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_COPY_H_

#include "kernels/array.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/cuda/device/views.h"

namespace edgefold::internal::cuda {

// GpuRuntime describes these two.
void Copy(const Queue& queue, const TensorView& from, const TensorView& to);
Array Add(const Queue& queue, const TensorView& a, const TensorView& b);

void WriteZeros(const Queue& queue, const TensorView& out);

// Writes zeros to the rows of `out` for padding, which no walk reaches.
void ZeroPadding(const Queue& queue, const Rows& rows, const Sink& out,
                 int32_t width);

// Sums a contiguous float32 or float64 array over axis 0, in a fixed order.
void SumRows(const Queue& queue, const Array& rows, const TensorView& out);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_COPY_H_
