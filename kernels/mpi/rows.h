// Rows of contiguous host arrays, as bytes.

#ifndef EDGEFOLD_KERNELS_MPI_ROWS_H_
#define EDGEFOLD_KERNELS_MPI_ROWS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "kernels/context.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

inline constexpr int64_t kBytesPerCopyTask = 1 << 17;

inline int64_t RowBytes(const TensorView& view) {
  return NumElements(std::span(view.shape()).subspan(1)) * view.dtype().size();
}

inline int64_t RowsPerTask(int64_t row_bytes) {
  return kBytesPerCopyTask / std::max<int64_t>(row_bytes, 1);
}

// Calls copy(i, rows[i], count) for runs of `count` consecutive rows.
template <class Copy>
void ForRuns(const Context& context, std::span<const int64_t> rows,
             int64_t row_bytes, const Copy& copy) {
  if (row_bytes == 0) return;
  context.ParallelRanges(std::ssize(rows), RowsPerTask(row_bytes),
                         [&](int64_t begin, int64_t end) {
                           for (int64_t i = begin + 1; i <= end; ++i) {
                             if (i < end && rows[i] == rows[i - 1] + 1)
                               continue;
                             copy(begin, rows[begin], i - begin);
                             begin = i;
                           }
                         });
}

// to[i] = from[rows[i]].
inline void PackRows(const Context& context, const std::byte* from,
                     int64_t row_bytes, std::span<const int64_t> rows,
                     std::byte* to) {
  ForRuns(context, rows, row_bytes, [&](int64_t i, int64_t row, int64_t count) {
    std::memcpy(to + i * row_bytes, from + row * row_bytes, count * row_bytes);
  });
}

// to[rows[i]] = from[i].
inline void UnpackRows(const Context& context, const std::byte* from,
                       int64_t row_bytes, std::span<const int64_t> rows,
                       std::byte* to) {
  ForRuns(context, rows, row_bytes, [&](int64_t i, int64_t row, int64_t count) {
    std::memcpy(to + row * row_bytes, from + i * row_bytes, count * row_bytes);
  });
}

// Returns the distinct values of `rows`, in ascending order.
inline std::vector<int64_t> Distinct(std::vector<int64_t> rows) {
  std::ranges::sort(rows);
  return {rows.begin(), std::ranges::unique(rows).begin()};
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_ROWS_H_
