// The loops that form packed messages (packed.h).

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_PACK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_PACK_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_PACK_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_PACK_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/formers-inl.h"
#include "kernels/cpu/simd/packed.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// Calls take(n, row) with the term's row at the n-th position, of which it
// reads `bytes`. The loops are so short that many cache misses overlap.
template <class Take>
HWY_INLINE void ForEachRowOf(const Term& term, int64_t bytes, Range positions,
                             Take take) {
  const std::byte* const data = term.data;
  const int64_t step = term.row_bytes;
  const IndexView rows = term.rows;
  const auto [begin, end] = positions;
  if (rows.is_identity()) {
    for (int64_t i = begin; i < end; ++i)
      take(i - begin, data + (i - rows.origin) * step);
  } else if (rows.narrow == nullptr) {
    for (int64_t i = begin; i < end; ++i)
      take(i - begin, data + rows.wide[i] * step);
  } else if (!term.far) {
    _Pragma("GCC unroll 4") for (int64_t i = begin; i < end; ++i)
        take(i - begin, data + rows.narrow[i] * step);
  } else if (bytes <= kCacheLine) {
    for (int64_t i = begin; i < end; ++i) {
      // Prefetch into L2, which can have more lines in flight than L1.
      __builtin_prefetch(data + rows.narrow[i + kIdsOfPadding] * step, 0, 2);
      take(i - begin, data + rows.narrow[i] * step);
    }
  } else {
    for (int64_t i = begin; i < end; ++i) {
      PrefetchRow(data + rows.narrow[i + PrefetchDistance(bytes)] * step,
                  bytes);
      take(i - begin, data + rows.narrow[i] * step);
    }
  }
}

// Loads `count` elements, which must fit in a vector of `d`, and widens them.
template <class Stored, class D>
HWY_INLINE hn::Vec<D> LoadWide(D d, const std::byte* from, int64_t count) {
  const auto stored = hn::LoadN(hn::Rebind<Stored, D>(),
                                reinterpret_cast<const Stored*>(from), count);
  if constexpr (sizeof(Stored) == 2) {
    return hn::ResizeBitCast(d, PromoteHalf(hn::ResizeBitCast(
                                    hn::Rebind<Stored, Tag<float>>(), stored)));
  } else {
    return stored;
  }
}

template <class T>
HWY_INLINE auto IndicesOf(const int32_t* lanes) {
  const auto narrow = hn::LoadU(hn::Rebind<int32_t, Tag<T>>(), lanes);
  if constexpr (sizeof(T) == 8) {
    return hn::IndicesFromVec(
        Tag<T>(), hn::PromoteTo(hn::RebindToSigned<Tag<T>>(), narrow));
  } else {
    return hn::IndicesFromVec(Tag<T>(), narrow);
  }
}

// Each store writes a whole vector, whose excess the next one overwrites.
template <class Stored>
void PackStored(const Term& term, const Expansion& expansion, Range positions,
                Wide<Stored>* out) {
  using Real = Wide<Stored>;
  const Tag<Stored> d;
  const hn::CappedTag<Real, 4> few;
  const int64_t size = expansion.to_size;
  const int64_t bytes = expansion.from_size * sizeof(Stored);
  const auto each = [&](const auto& write) HWY_ATTR {
    ForEachRowOf(term, bytes, positions,
                 [=](int64_t n, const std::byte* row)
                     HWY_ATTR { write(row, out + n * size); });
  };
  const auto copy = [=](const std::byte* from, int64_t count,
                        Real* to) HWY_ATTR {
    const int64_t last = (count - 1) / kLanes<Stored> * kLanes<Stored>;
    for (int64_t i = 0; i < last; i += kLanes<Stored>) {
      hn::StoreU(
          Tile<Stored, 1>().template Load<Stored>(from + i * sizeof(Stored), 0),
          d, to + i);
    }
    hn::StoreU(LoadWide<Stored>(d, from + last * sizeof(Stored), count - last),
               d, to + last);
  };
  const std::span pieces = expansion.pieces;
  if (size > 1 && expansion.from_size == 1) {
    each([=](const std::byte* row, Real* to) HWY_ATTR {
      const auto value = Splat<Stored>(row, false);
      int64_t i = 0;
      do {
        hn::StoreU(value, d, to + i);
      } while ((i += kLanes<Stored>) < size);
    });
  } else if (!pieces.empty() && expansion.from_size <= kLanes<Stored>) {
    each([=, count = expansion.from_size](const std::byte* row,
                                          Real* to) HWY_ATTR {
      const auto loaded = LoadWide<Stored>(d, row, count);
      for (const Expansion::Piece& piece : pieces) {
        hn::StoreU(
            hn::TableLookupLanes(loaded, IndicesOf<Stored>(piece.lanes.data())),
            d, to + piece.to);
      }
    });
  } else if (!pieces.empty()) {
    each([=](const std::byte* row, Real* to) HWY_ATTR {
      for (const Expansion::Piece& piece : pieces) {
        const auto loaded =
            LoadWide<Stored>(d, row + piece.from * sizeof(Stored), piece.count);
        hn::StoreU(
            hn::TableLookupLanes(loaded, IndicesOf<Stored>(piece.lanes.data())),
            d, to + piece.to);
      }
    });
  } else if (term.rows.is_identity() && term.row_bytes == bytes) {
    copy(term.data + term.rows[positions.begin] * bytes,
         (positions.end - positions.begin) * size, out);
  } else if (size == 1) {
    each([](const std::byte* row, Real* to)
             HWY_ATTR { *to = hn::GetLane(Splat<Stored>(row, false)); });
  } else if (size <= int64_t{hn::MaxLanes(few)}) {
    each([=](const std::byte* row, Real* to) HWY_ATTR {
      hn::StoreU(LoadWide<Stored>(few, row, size), few, to);
    });
  } else {
    each([=](const std::byte* row, Real* to) HWY_ATTR { copy(row, size, to); });
  }
}

template <class T>
void Pack(const Term& term, const Expansion& expansion, Range positions,
          std::byte* out) {
  (term.wide ? PackStored<Wide<T>>
             : PackStored<T>)(term, expansion, positions,
                              reinterpret_cast<Wide<T>*>(out));
}

// a * b, except that 0 * inf is 0.
template <class V>
HWY_INLINE V AbsorbingProduct(V a, V b) {
  const V product = hn::Mul(a, b);
  return hn::IfThenZeroElse(
      hn::AndNot(hn::IsEitherNaN(a, b), hn::IsNaN(product)), product);
}

template <class T>
void CombinePacked(const Term& term, int64_t size, std::byte* values,
                   const std::byte* operands) {
  using V = Vector<T>;
  const Tag<T> d;
  T* const x = reinterpret_cast<T*>(values);
  const T* const y = reinterpret_cast<const T*>(operands);
  const auto each = [&](const auto& apply) HWY_ATTR {
    for (int64_t i = 0; i < size; i += kLanes<T>)
      hn::StoreU(apply(hn::LoadU(d, x + i), hn::LoadU(d, y + i)), d, x + i);
  };
  if (term.zero_absorbs) {
    each([](V a, V b) HWY_ATTR { return AbsorbingProduct(a, b); });
  } else if (term.op == Op::kMul) {
    each([](V a, V b) HWY_ATTR { return hn::Mul(a, b); });
  } else if (term.op == Op::kAdd) {
    each([](V a, V b) HWY_ATTR { return hn::Add(a, b); });
  } else if (term.op == Op::kSub) {
    each([](V a, V b) HWY_ATTR { return hn::Sub(a, b); });
  } else {
    each([](V a, V b) HWY_ATTR { return hn::Div(a, b); });
  }
}

// Writes the sum of every `count` consecutive elements.
template <class T, int64_t kGroup = 1>
void SumConsecutive(const T* from, int64_t sums, int64_t count, T* to) {
  if constexpr (kGroup < kLanes<T>) {
    if (count > kGroup)
      return SumConsecutive<T, 2 * kGroup>(from, sums, count, to);
  }
  const Tag<T> d;
  const Groups<T, kGroup> groups(std::min(count, kGroup));
  const int64_t step = kLanes<T> / kGroup * count;
  const int64_t tail = (step - 1) / kLanes<T> * kLanes<T>;
  const auto in_tail = hn::FirstN(d, step - tail);
  const T* const end = from + sums * count;
  for (; from < end; to += kLanes<T>) {
    Vector<T> batch[kGroup];
    EDGEFOLD_UNROLL
    for (int64_t i = 0; i < kGroup; ++i) {
      batch[i] = hn::Zero(d);
      if (from >= end) continue;
      if constexpr (kGroup < kLanes<T>) {
        batch[i] = groups.Spread(hn::LoadU(d, from));
      } else {
        batch[i] = hn::IfThenElseZero(in_tail, hn::LoadU(d, from + tail));
        for (int64_t k = 0; k < tail; k += kLanes<T>)
          batch[i] = hn::Add(batch[i], hn::LoadU(d, from + k));
      }
      from += step;
    }
    hn::StoreU(SumEach<T, kGroup>(batch), d, to);
  }
}

template <class T>
void SumPacked(AxisSum sum, const std::byte* values, std::byte* sums) {
  const Tag<T> d;
  const T* from = reinterpret_cast<const T*>(values);
  T* to = reinterpret_cast<T*>(sums);
  const auto [outer, count, inner] = sum;
  if (inner == 1) return SumConsecutive(from, outer, count, to);
  for (int64_t row = 0; row < outer;
       ++row, from += count * inner, to += inner) {
    for (int64_t i = 0; i < inner; i += kLanes<T>) {
      Vector<T> total = hn::LoadU(d, from + i);
      for (int64_t k = 1; k < count; ++k)
        total = hn::Add(total, hn::LoadU(d, from + k * inner + i));
      hn::StoreU(total, d, to + i);
    }
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
