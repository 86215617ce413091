#ifndef EDGEFOLD_KERNELS_TOPOLOGY_AXIS_H_
#define EDGEFOLD_KERNELS_TOPOLOGY_AXIS_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace edgefold::internal {

// What indexes the rows of an array. Every edge has one id on each axis. A
// label is an extra id, which several edges may have; only the graphs that
// message/maps.h makes have labels. An array on kNone has no rows, and every
// edge reads all of it.
enum class Axis : uint8_t { kSrc, kDst, kEdge, kLabel, kNone };

// A value for each axis but kNone.
template <class T>
struct PerAxis {
  T& operator[](Axis axis) { return values[static_cast<size_t>(axis)]; }
  const T& operator[](Axis axis) const {
    return values[static_cast<size_t>(axis)];
  }
  std::array<T, 4> values{};
};

// Whether a graph with these counts has ids on `axis`: only some have labels.
template <class Count>
bool HasIds(const PerAxis<Count>& counts, Axis axis) {
  return axis != Axis::kLabel || counts[axis] > 0;
}

// This limit exceeds any memory, yet a count of bytes cannot overflow.
inline constexpr int64_t kMostRows = int64_t{1} << 56;

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_TOPOLOGY_AXIS_H_
