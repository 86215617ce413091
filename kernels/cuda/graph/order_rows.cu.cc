#include "kernels/cuda/graph/order_rows.h"

#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/long_rows.h"

namespace edgefold::internal::cuda {
namespace {

constexpr int kWindowBits = 12;
constexpr int32_t kWindow = 1 << kWindowBits;

// A block sorts one window, longest row first, by a bitonic network. A key is
// how much shorter a row is than the longest short row, and then its place.
__global__ void __launch_bounds__(kBlock)
    SortWindow(const int32_t* offsets, int32_t rows, int32_t* order) {
  __shared__ int32_t keys[kWindow];
  const int thread = static_cast<int>(threadIdx.x);
  const int32_t first = static_cast<int32_t>(blockIdx.x) * kWindow;
  const int32_t count = Min(rows - first, kWindow);
  const int32_t size = 1 << TeamLayout::BitsFor(count);
  for (int32_t i = thread; i < size; i += kBlock) {
    int32_t length =
        i < count ? offsets[first + i + 1] - offsets[first + i] : 0;
    if (length > kShortEdges) length = 0;  // Its team has nothing to do.
    keys[i] = (kShortEdges - length) << kWindowBits | i;
  }
  __syncthreads();
  for (int32_t run = 2; run <= size; run *= 2) {
    for (int32_t gap = run / 2; gap > 0; gap /= 2) {
      for (int32_t pair = thread; pair < size / 2; pair += kBlock) {
        const int32_t low = 2 * pair - (pair & (gap - 1));
        const int32_t a = keys[low];
        const int32_t b = keys[low + gap];
        if ((a > b) != ((low & run) == 0)) continue;
        keys[low] = b;
        keys[low + gap] = a;
      }
      __syncthreads();
    }
  }
  for (int32_t i = thread; i < count; i += kBlock)
    order[first + i] = first + (keys[i] & (kWindow - 1));
}

}  // namespace

void OrderRows(const Queue& queue, const int32_t* offsets, int32_t rows,
               int32_t* order) {
  if (rows == 0) return;
  Launch(queue, SortWindow, dim3(DivideUp(rows, kWindow)), offsets, rows,
         order);
}

}  // namespace edgefold::internal::cuda
