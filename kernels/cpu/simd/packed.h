// What the kernels of packed messages are given. A packed buffer holds a few
// edges' values back to back, in the wide type, so that one vector spans
// several edges. Its kernels may read and write kPackedPadding bytes past its
// end.
//
// To divide x of shape (N, 2, 3) by w of shape (E, 2, 1), `pack` copies x's
// rows to one buffer, and w's to another with each number three times over.
// `combine_packed` then divides the two buffers as flat arrays.

#ifndef EDGEFOLD_KERNELS_CPU_SIMD_PACKED_H_
#define EDGEFOLD_KERNELS_CPU_SIMD_PACKED_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/cpu/simd/message.h"

namespace edgefold::internal::cpu {

inline constexpr int64_t kPackedPadding = 4 * kCacheLine;

// How a term's row of `from_size` elements becomes a packed row of `to_size`.
struct Expansion {
  // One vector's worth: it loads `count` elements, and permutes them.
  struct Piece {
    std::array<int32_t, 16> lanes;
    int64_t from;
    int64_t count;
    int64_t to;
  };

  int64_t from_size;
  int64_t to_size;
  std::vector<Piece> pieces;  // None if the two sizes are equal. If the row
                              // fits in a vector, all start at 0.
};

// A sum over the middle axis of a packed (outer, count, inner).
struct AxisSum {
  int64_t outer;
  int64_t count;
  int64_t inner;
};

// The finished messages of some positions, `width` elements each.
struct PackedRows {
  const std::byte* data;
  int64_t width;
  Range positions;
};

// The bytes that reduce_packed needs to carry a row on to its next call.
inline int64_t CarryBytes(int64_t width) {
  return 3 * (width * int64_t{sizeof(double)} + 2 * kCacheLine);
}

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_SIMD_PACKED_H_
