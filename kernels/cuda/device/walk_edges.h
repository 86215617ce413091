// Writes a message for each edge: u_add_v, u_dot_v, and gradients toward edges.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_WALK_EDGES_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_WALK_EDGES_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <utility>

#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/device/team.h"

namespace edgefold::internal::cuda {

// A Reader that also finds each edge's id.
template <class Reader>
struct WithEdgeIds {
  using Inner = decltype(std::declval<Reader>().Find(0));
  static constexpr int kIds = sizeof(Inner) / sizeof(int32_t);
  static constexpr int kUnroll = Reader::kUnroll;

  struct Loaded {
    typename Reader::Loaded operands;
    int32_t edge;
  };

  __device__ __forceinline__ Ids<kIds + 1> Find(int32_t position) const {
    const Inner inner = reader.Find(position);
    Ids<kIds + 1> ids;
#pragma unroll
    for (int i = 0; i < kIds; ++i) ids[i] = inner[i];
    ids[kIds] = __ldg(edge_ids + position);
    return ids;
  }

  __device__ __forceinline__ Loaded Load(const Ids<kIds + 1>& ids) const {
    Inner inner;
#pragma unroll
    for (int i = 0; i < kIds; ++i) inner[i] = ids[i];
    return {reader.Load(inner), ids[kIds]};
  }

  const Reader& reader;
  const int32_t* edge_ids;
};

// Each team takes as many edges as it has lanes. They are in the order of their
// rows, so a destination's features stay in the cache.
template <class Reader>
__global__ void __launch_bounds__(kBlock, kResidentBlocks)
    WalkEdges(const __grid_constant__ TeamLayout layout,
              const __grid_constant__ Rows rows,
              const __grid_constant__ typename Reader::Message message,
              typename Reader::Real factor, const __grid_constant__ Sink out) {
  const Team team(layout);
  const int32_t begin =
      static_cast<int32_t>(blockIdx.x * kBlock + threadIdx.x) - team.lane;
  if (begin / kWarp * kWarp >= rows.edges) return;
  const int32_t end = Min(begin + team.lanes, rows.edges);
  const int32_t end_in_rows =
      Max(begin, Min(end, __ldg(rows.offsets + rows.count)));
  const int32_t column = team.slot * Reader::kSize;
  const Reader reader(message, team);
  ForEachEdge(team, {begin, end_in_rows - begin},
              WithEdgeIds<Reader>{reader, rows.edge_ids},
              [&](const auto& loaded, int32_t /*position*/, bool is_real) {
                auto values = reader.Form(loaded.operands);
#pragma unroll
                for (int i = 0; i < Reader::kSize; ++i) values[i] *= factor;
                if (is_real && team.leads()) {
                  Store(out, loaded.edge, column, values);
                }
              });
  if (!team.leads()) return;
  for (int32_t position = end_in_rows; position < end; ++position) {
    Store(out, __ldg(rows.edge_ids + position), column,
          Pack<typename Reader::Real, Reader::kSize>{});
  }
}

// Writes `factor` times each edge's message, and zeros for an edge in no row.
template <class Reader>
void MapEdges(const Queue& queue, const Rows& rows, const TeamLayout& layout,
              const typename Reader::Message& message, double factor,
              const Sink& out) {
  LaunchTiles(queue, WalkEdges<Reader>, DivideUp(rows.edges, kBlock), layout,
              rows, message, static_cast<typename Reader::Real>(factor), out);
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_WALK_EDGES_H_
