#ifndef EDGEFOLD_KERNELS_CUDA_GRAPH_ORDER_ROWS_H_
#define EDGEFOLD_KERNELS_CUDA_GRAPH_ORDER_ROWS_H_

#include <cstdint>

#include "kernels/cuda/device/queue.h"

namespace edgefold::internal::cuda {

// Writes a CSR's RowOrder. Rows are sorted by length only within windows of a
// few thousand, so a graph whose neighbours have close ids still hits the
// cache.
void OrderRows(const Queue& queue, const int32_t* offsets, int32_t rows,
               int32_t* order);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_GRAPH_ORDER_ROWS_H_
