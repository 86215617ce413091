#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_LAYOUT_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_LAYOUT_H_

#include <cstdint>

#include "kernels/cuda/device/block.h"

namespace edgefold::internal::cuda {

inline constexpr int32_t kMostTiles = 65535;  // CUDA's limit on the y axis.

// How slots are dealt to lanes. A tile is the slots that one team covers, and
// the grid's y axis runs over the tiles.
struct TeamLayout {
  // Each slot gets a lane for each of its `parts`, up to `most_slot_lanes`.
  constexpr explicit TeamLayout(int64_t count, int64_t parts = 1,
                                int most_slot_lanes = kWarp)
      : slots(static_cast<int32_t>(count)),
        slot_lane_bits(BitsFor(Min<int64_t>(parts, most_slot_lanes))),
        // Narrow rows still take four lanes, to have four loads in flight.
        lane_bits(
            Max(BitsFor(Min<int64_t>(count << slot_lane_bits, kWarp)), 2)) {}

  constexpr int32_t tiles() const {
    return DivideUp(slots, 1 << (lane_bits - slot_lane_bits));
  }
  constexpr int teams_per_block() const { return kBlock >> lane_bits; }

  // The least power of two that is `count` or more, as its exponent.
  static constexpr int BitsFor(int64_t count) {
    int bits = 0;
    while (int64_t{1} << bits < count) ++bits;
    return bits;
  }

  int32_t slots;
  int slot_lane_bits;
  int lane_bits;
  int32_t first_tile = 0;  // Of this launch.
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_LAYOUT_H_
