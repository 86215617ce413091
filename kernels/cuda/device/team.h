// Teams of lanes, and their walk over a run of edges.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_H_

#include <cuda_runtime.h>

#include <bit>
#include <cstdint>

#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/pack.h"

namespace edgefold::internal::cuda {

// How a row's features are dealt to lanes. The row has `slots`, each a pack of
// the output or a head. One or more neighbouring lanes share a slot, and sum
// over it together. A team covers one tile of the slots; the grid's y axis
// covers the tiles.
struct TeamLayout {
  // Each slot gets a lane for each of its `parts`, up to `most_sharers`.
  explicit TeamLayout(int64_t count, int64_t parts = 1,
                      int most_sharers = kWarp)
      : slots(static_cast<int32_t>(count)),
        sharer_bits(BitsFor(Min<int64_t>(parts, most_sharers))),
        // Narrow rows still take four lanes, to have four loads in flight.
        lane_bits(Max(BitsFor(Min<int64_t>(count << sharer_bits, kWarp)), 2)) {}

  int32_t tiles() const {
    return DivideUp(slots, 1 << (lane_bits - sharer_bits));
  }
  int teams_per_block() const { return kBlock >> lane_bits; }

  static int BitsFor(int64_t count) {
    return static_cast<int>(
        std::bit_width(static_cast<uint64_t>(Max<int64_t>(count, 1) - 1)));
  }

  int32_t slots;
  int sharer_bits;
  int lane_bits;
  int32_t first_tile = 0;  // Of this launch.
};

// Launches kernel(layout, arguments...) with `blocks` blocks for every tile.
template <class Kernel, class... Arguments>
void LaunchTiles(const Queue& queue, Kernel kernel, int64_t blocks,
                 TeamLayout layout, const Arguments&... arguments) {
  constexpr int32_t kMostTiles = 65535;  // CUDA's limit on the y axis.
  if (blocks == 0) return;
  for (; layout.first_tile < layout.tiles(); layout.first_tile += kMostTiles) {
    const int32_t tiles = Min(layout.tiles() - layout.first_tile, kMostTiles);
    Launch(queue, kernel,
           dim3(static_cast<unsigned>(blocks), static_cast<unsigned>(tiles)),
           layout, arguments...);
  }
}

// This thread's place in a team: 4 to 32 neighbouring lanes that walk the same
// edges. Lanes beyond the last slot repeat its loads, so none needs a branch.
struct Team {
  __device__ __forceinline__ explicit Team(const TeamLayout& layout)
      : lanes(1 << layout.lane_bits),
        lane(static_cast<int>(threadIdx.x) & (lanes - 1)),
        number(static_cast<int>(threadIdx.x) >> layout.lane_bits),
        sharers(1 << layout.sharer_bits),
        part(lane & (sharers - 1)),
        tile(layout.first_tile + static_cast<int32_t>(blockIdx.y)),
        slot((tile << (layout.lane_bits - layout.sharer_bits)) +
             (lane >> layout.sharer_bits)),
        has_slot(slot < layout.slots) {
    if (!has_slot) slot = layout.slots - 1;
  }

  // Whether this lane is the one that writes its slot's result.
  __device__ __forceinline__ bool leads() const {
    return has_slot && part == 0;
  }

  // The whole warp must call it. All sharers get the same bits.
  template <class Real>
  __device__ __forceinline__ Real SumOverSharers(Real value) const {
    for (int step = sharers / 2; step > 0; step /= 2) {
      value += __shfl_xor_sync(kWholeWarp, value, step);
    }
    return value;
  }

  int lanes;
  int lane;
  int number;  // Within the block.
  int sharers;
  int part;  // Among the sharers.
  int32_t tile;
  int32_t slot;
  bool has_slot;
};

// Consecutive positions of a CSR.
struct Run {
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
//   Load(ids)         this lane's share of its operands
//
// The whole warp must call this, and stays together: a team with fewer edges
// than its neighbours goes on with ids of 0, which are cached. It calls
// visit(loaded, position, is_real) for those too, so that may shuffle.
template <class Reader, class Visit>
__device__ __forceinline__ void ForEachEdge(const Team& team, Run run,
                                            const Reader& reader,
                                            const Visit& visit) {
  using Edge = decltype(reader.Find(0));
  constexpr int kIds = sizeof(Edge) / sizeof(int32_t);
  constexpr int kUnroll = Reader::kUnroll;
  static_assert(4 % kUnroll == 0, "the smallest team must fill whole steps");

  int32_t longest = run.count;
  for (int step = team.lanes; step < kWarp; step *= 2) {
    longest = Max(longest, __shfl_xor_sync(kWholeWarp, longest, step));
  }
  const auto find = [&](int32_t rank) {
    return rank < run.count ? reader.Find(run.begin + rank) : Edge{};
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
        visit(loaded[i], run.begin + rank, rank < run.count);
      }
    }
  }
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_TEAM_H_
