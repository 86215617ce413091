// A tile is the part of a run (see Message) that a kernel holds in registers.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_TILE_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_TILE_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_TILE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/layout/element_types.h"

// Loops over a tile must unroll, or its vectors would live in memory.
#ifndef EDGEFOLD_UNROLL
#define EDGEFOLD_UNROLL _Pragma("GCC unroll 16")
#endif

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<Wide<T>>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

template <class V>
HWY_INLINE hn::Vec<Tag<float>> PromoteHalf(V halves) {
  const Tag<float> d;
  const auto values = hn::PromoteTo(d, halves);
  if constexpr (std::is_same_v<hn::TFromV<V>, hwy::float16_t> &&
                HWY_TARGET != HWY_AVX3 && HWY_TARGET != HWY_AVX2) {
    // Highway's emulated conversion makes infinities and NaNs finite.
    const auto special = hn::Ge(hn::Abs(values), hn::Set(d, 65536.0F));
    return hn::Or(values, hn::IfThenElseZero(special, hn::Inf(d)));
  }
  return values;
}

// `kSize` vectors. The last ends where the tile does, overlapping the one
// before if need be, so odd widths need no mask: the lanes that overlap compute
// the same value twice. Size 0 is for runs narrower than one vector.
template <class T, int kSize>
struct Tile {
  using Element = T;
  static constexpr int kVectors = std::max(kSize, 1);
  static constexpr int64_t kBytes = kVectors * kLanes<T> * sizeof(T);
  using Vectors = Vector<T>[kVectors];

  int64_t column;  // Of the tile, in its run.
  int64_t width;

  // The first column of vector `v`, in the tile.
  HWY_INLINE int64_t Start(int v) const {
    if (kSize <= 1) return 0;
    return v == kSize - 1 ? width - kLanes<T> : v * kLanes<T>;
  }

  template <class Stored>
  HWY_INLINE Vector<T> Load(const std::byte* tile, int v) const {
    const hn::Rebind<Stored, Tag<T>> d;
    const Stored* from = reinterpret_cast<const Stored*>(tile) + Start(v);
    const auto stored = kSize == 0 ? hn::LoadN(d, from, width)  //
                                   : hn::LoadU(d, from);
    if constexpr (std::is_same_v<Stored, Wide<T>>) {
      return stored;
    } else {
      return PromoteHalf(stored);
    }
  }

  template <class Stored, class V>
  HWY_INLINE void Store(V value, std::byte* tile, int v) const {
    const hn::Rebind<Stored, Tag<T>> d;
    if constexpr (!std::is_same_v<Stored, hn::TFromV<V>>) {
      Store<Stored>(hn::DemoteTo(d, value), tile, v);
    } else if constexpr (kSize == 0) {
      hn::StoreN(value, d, reinterpret_cast<Stored*>(tile), width);
    } else {
      hn::StoreU(value, d, reinterpret_cast<Stored*>(tile) + Start(v));
    }
  }

  // `wide` is as in Term and Sink.
  HWY_INLINE void LoadAll(const std::byte* tile, bool wide,
                          Vectors& values) const {
    if (sizeof(T) == 2 && wide) {
      EDGEFOLD_UNROLL
      for (int v = 0; v < kVectors; ++v) values[v] = Load<Wide<T>>(tile, v);
    } else {
      EDGEFOLD_UNROLL
      for (int v = 0; v < kVectors; ++v) values[v] = Load<T>(tile, v);
    }
  }

  HWY_INLINE void StoreAll(const Vectors& values, std::byte* tile,
                           bool wide) const {
    if (sizeof(T) == 2 && wide) {
      EDGEFOLD_UNROLL
      for (int v = 0; v < kVectors; ++v) Store<Wide<T>>(values[v], tile, v);
    } else {
      EDGEFOLD_UNROLL
      for (int v = 0; v < kVectors; ++v) Store<T>(values[v], tile, v);
    }
  }
};

template <class V, size_t kCount>
HWY_INLINE void Fill(V (&values)[kCount], V value) {
  EDGEFOLD_UNROLL
  for (size_t v = 0; v < kCount; ++v) values[v] = value;
}

template <class T>
HWY_INLINE int64_t ElementBytes(bool wide) {
  return wide ? sizeof(Wide<T>) : sizeof(T);
}

template <class T>
HWY_INLINE Vector<T> Splat(const std::byte* element, bool wide) {
  if (sizeof(T) > 2 || wide) {
    return hn::Set(Tag<T>(), *reinterpret_cast<const Wide<T>*>(element));
  }
  if constexpr (sizeof(T) == 2) {
    // Converting a vector is one instruction; a scalar may take dozens.
    const hn::Rebind<uint16_t, Tag<T>> bits;
    return PromoteHalf(hn::BitCast(
        hn::Rebind<T, Tag<T>>(),
        hn::Set(bits, *reinterpret_cast<const uint16_t*>(element))));
  }
  HWY_UNREACHABLE;
}

// For kCount = kLanes, lane i of the result is the sum of the lanes of
// vectors[i]. That takes three instructions a vector, against eight or more to
// sum each alone, and every vector's lanes are added in the same order.
template <class T, int64_t kCount>
HWY_INLINE Vector<T> SumEach(const Vector<T>* vectors) {
  if constexpr (kCount == 1) {
    return vectors[0];
  } else {
    const Vector<T> low = SumEach<T, kCount / 2>(vectors);
    const Vector<T> high = SumEach<T, kCount / 2>(vectors + kCount / 2);
    return hn::Add(hn::ConcatEven(Tag<T>(), high, low),
                   hn::ConcatOdd(Tag<T>(), high, low));
  }
}

// Spreads consecutive sets of `size` lanes over groups of kGroup lanes, padded
// with zeros. SumEach<T, kGroup> then gives the sum of each set.
template <class T, int64_t kGroup>
class Groups {
 public:
  HWY_INLINE explicit Groups(int64_t size) {
    using Lane = hwy::MakeSigned<Wide<T>>;
    const hn::RebindToSigned<Tag<T>> d;
    const auto lanes = hn::Iota(d, 0);
    const auto within = hn::And(lanes, hn::Set(d, kGroup - 1));
    const auto group = hn::ShiftRight<hwy::CeilLog2(kGroup)>(lanes);
    const auto sizes = hn::Set(d, static_cast<Lane>(size));
    is_used_ = hn::RebindMask(Tag<T>(), hn::Lt(within, sizes));
    from_ =
        hn::IndicesFromVec(Tag<T>(), hn::Add(hn::Mul(group, sizes), within));
  }

  HWY_INLINE Vector<T> Spread(Vector<T> values) const {
    return hn::IfThenElseZero(is_used_, hn::TableLookupLanes(values, from_));
  }

 private:
  decltype(hn::SetTableIndices(
      Tag<T>(), static_cast<const hwy::MakeSigned<Wide<T>>*>(nullptr))) from_;
  hn::Mask<Tag<T>> is_used_;
};

// Calls `body` on tiles of at most `most` <= kMost vectors that cover a run.
template <class T, int kMost, class Body>
HWY_INLINE void ForEachTile(int64_t width, int64_t most, const Body& body) {
  constexpr int64_t kStep = kLanes<T>;
  // Each size adds to the build's time, so only the usual cases have them all.
  constexpr bool kHasEverySize =
      kMost == 8 && std::is_same_v<T, float> && HWY_TARGET == HWY_AVX3;
  if (width < kStep) return body(Tile<T, 0>{0, width});
  for (int64_t column = 0; column < width;) {
    const int64_t left = (width - column + kStep - 1) / kStep;
    int64_t size = std::min(left, most);
    // Avoid a last tile of one vector, which ProductMessage rounds differently.
    if (left == size + 1 && size > 2) --size;
    // Without tiles of 5 to 7 vectors, split those about evenly.
    if (!kHasEverySize && size > 4 && size < 8) size = size == 7 ? 4 : 3;
    const int64_t covered = std::min(size * kStep, width - column);
    if (size == 1) {
      body(Tile<T, 1>{column + covered - kStep, kStep});
    } else if (size == 2) {
      body(Tile<T, 2>{column, covered});
    } else if (size == 3) {
      body(Tile<T, 3>{column, covered});
    } else if (size == 4) {
      body(Tile<T, 4>{column, covered});
    } else if (size == 8) {
      if constexpr (kMost == 8) body(Tile<T, 8>{column, covered});
    } else if constexpr (kHasEverySize) {
      size == 5   ? body(Tile<T, 5>{column, covered})
      : size == 6 ? body(Tile<T, 6>{column, covered})
                  : body(Tile<T, 7>{column, covered});
    }
    column += covered;
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
