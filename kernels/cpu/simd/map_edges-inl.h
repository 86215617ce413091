// Writes one message for each edge: u_add_v and the like, and gradients toward
// edge features.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_MAP_EDGES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_MAP_EDGES_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_MAP_EDGES_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_MAP_EDGES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/cpu/simd/formers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class Former, class Tile>
HWY_NOINLINE void MapTile(const Message& message, int64_t begin, int64_t end,
                          const Sink sink, int64_t run, const Tile tile) {
  const Former former(message, run, tile);
  std::byte* const out =
      sink.data + (run * message.width + tile.column) *
                      ElementBytes<typename Tile::Element>(sink.wide);
  for (int64_t position = begin; position < end; ++position) {
    typename Tile::Vectors value;
    former.Form(position, value);
    tile.StoreAll(value, out + sink.rows[position] * sink.row_bytes, sink.wide);
  }
}

template <class T, template <class> class Former, int kMostVectors>
void MapWith(const Message& message, int64_t begin, int64_t end,
             const Sink& sink) {
  ForEachRunAndTile<T, kMostVectors>(
      message, [&]<class Tile>(int64_t run, Tile tile) HWY_ATTR {
        MapTile<Former<Tile>>(message, begin, end, sink, run, tile);
      });
}

template <class T>
void MapEdges(const Message& message, Range positions, const Sink& sink) {
  const auto [begin, end] = positions;
  switch (message.kind) {
    case MessageKind::kCopy:
      return MapWith<T, CopyMessage, 8>(message, begin, end, sink);
    case MessageKind::kScaled:
      return MapWith<T, ScaledMessage, 8>(message, begin, end, sink);
    default:
      return MapWith<T, PairMessage, 8>(message, begin, end, sink);
  }
}

inline void StreamBytes(const std::byte* from, std::byte* to, int64_t count) {
  const hn::ScalableTag<float> d;
  constexpr int64_t kStep = kLanes<float> * sizeof(float);
  // Only whole lines go past the cache.
  const auto to_line =
      static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kCacheLine);
  const int64_t begin = std::min(to_line, count);
  const int64_t end = begin + (count - begin) / kCacheLine * kCacheLine;
  std::memcpy(to, from, begin);
  for (int64_t i = begin; i < end; i += kStep) {
    hn::Stream(hn::LoadU(d, reinterpret_cast<const float*>(from + i)), d,
               reinterpret_cast<float*>(to + i));
  }
  std::memcpy(to + end, from + end, count - end);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
