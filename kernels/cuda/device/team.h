// A team is 4 to 32 neighbouring lanes of a warp that walk the same edges. A
// row's output is cut into slots, each a pack (see Packing) or a head.
//
// u_mul_e_sum over 64 floats has 16 slots of 4 floats, so a team has 16 lanes,
// and a warp walks two rows. 256 floats need two tiles of 32 slots. u_dot_v
// over 64 floats has one slot, whose 16 lanes add up their partial sums.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_H_

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/device/block.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/device/team_layout.h"

namespace edgefold::internal::cuda {

// This thread's place in its team. Lanes beyond the last slot repeat that
// slot's loads, so that no load needs a branch.
struct Team {
  __device__ __forceinline__ explicit Team(const TeamLayout& layout)
      : lanes(1 << layout.lane_bits),
        lane(static_cast<int>(threadIdx.x) & (lanes - 1)),
        number(static_cast<int>(threadIdx.x) >> layout.lane_bits),
        slot_lanes(1 << layout.slot_lane_bits),
        part(lane & (slot_lanes - 1)),
        tile(layout.first_tile + static_cast<int32_t>(blockIdx.y)),
        slot((tile << (layout.lane_bits - layout.slot_lane_bits)) +
             (lane >> layout.slot_lane_bits)),
        has_slot(slot < layout.slots) {
    if (!has_slot) slot = layout.slots - 1;
  }

  // Whether this lane is the one that writes its slot's result.
  __device__ __forceinline__ bool leads() const {
    return has_slot && part == 0;
  }

  // The whole warp must call this. All the lanes of a slot get the same bits.
  template <class Real>
  __device__ __forceinline__ Real SumOverSlot(Real value) const {
    for (int step = slot_lanes / 2; step > 0; step /= 2) {
      value += __shfl_xor_sync(kWholeWarp, value, step);
    }
    return value;
  }

  int lanes;
  int lane;
  int number;  // The team's index within the block.
  int slot_lanes;
  int part;  // This lane's index among those of its slot.
  int32_t tile;
  int32_t slot;
  bool has_slot;
};

// Consecutive positions of a CSR.
struct Range {
  int32_t begin;
  int32_t count;
};

template <int kCount>
using Ids = Pack<int32_t, kCount>;

// The inner loop of every kernel. Each lane finds the ids of one edge, with a
// coalesced load, and shuffles hand them round. Several edges' loads are issued
// before the first is used. A Reader has:
//
//   kUnroll           how many edges' loads to keep in flight
//   Find(position)    an edge's Ids
//   Load(ids)         this lane's part of the edge's operands
//
// The whole warp must call this, and stays converged: a team with fewer edges
// than its neighbours pads with ids of 0, which are cached. Padding also gets
// visit(loaded, position, is_real), with is_real false, so `visit` may shuffle.
template <class Reader, class Visit>
__device__ __forceinline__ void ForEachEdge(const Team& team, Range range,
                                            const Reader& reader,
                                            const Visit& visit) {
  using Edge = decltype(reader.Find(0));
  constexpr int kIds = sizeof(Edge) / sizeof(int32_t);
  constexpr int kUnroll = Reader::kUnroll;
  static_assert(4 % kUnroll == 0, "the smallest team must fill whole steps");

  int32_t longest = range.count;
  for (int step = team.lanes; step < kWarp; step *= 2) {
    longest = Max(longest, __shfl_xor_sync(kWholeWarp, longest, step));
  }
  const auto find = [&](int32_t rank) {
    return rank < range.count ? reader.Find(range.begin + rank) : Edge{};
  };
  Edge next = find(team.lane);
  for (int32_t done = 0; done < longest; done += team.lanes) {
    const Edge own = next;
    next = find(done + team.lanes + team.lane);
    const int batch = Min(team.lanes, longest - done);
#pragma unroll 1
    for (int first = 0; first < batch; first += kUnroll) {
      decltype(reader.Load(own)) loaded[kUnroll];
#pragma unroll
      for (int i = 0; i < kUnroll; ++i) {
        Edge edge;
#pragma unroll
        for (int id = 0; id < kIds; ++id) {
          edge[id] = __shfl_sync(kWholeWarp, own[id], first + i, team.lanes);
        }
        loaded[i] = reader.Load(edge);
      }
#pragma unroll
      for (int i = 0; i < kUnroll; ++i) {
        const int32_t rank = done + first + i;
        visit(loaded[i], range.begin + rank, rank < range.count);
      }
    }
  }
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_H_
