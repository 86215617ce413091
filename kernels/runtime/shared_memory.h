// Memory that other processes can map. It has no name, so the system frees it
// with its last descriptor and mapping, even if their processes crash.

#ifndef EDGEFOLD_KERNELS_RUNTIME_SHARED_MEMORY_H_
#define EDGEFOLD_KERNELS_RUNTIME_SHARED_MEMORY_H_

#include <cstdint>

#include "kernels/array.h"
#include "kernels/dtype.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// A descriptor for `bytes` of zeros, which the caller closes. Its size is
// sealed, so that no process can take pages away from under another.
int CreateSharedMemory(int64_t bytes);

// A row-major array over the descriptor's memory. It outlives the descriptor.
Array MapSharedMemory(int descriptor, Shape shape, DType dtype);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_SHARED_MEMORY_H_
