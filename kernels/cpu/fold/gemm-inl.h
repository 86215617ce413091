// Products of small matrices whose rows may lie anywhere, as gathered rows do.
// Each element adds its terms in order, whichever tile it falls in.

#if defined(EDGEFOLD_KERNELS_CPU_FOLD_GEMM_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_FOLD_GEMM_INL_H_
#undef EDGEFOLD_KERNELS_CPU_FOLD_GEMM_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_FOLD_GEMM_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

struct GemmShape {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool accumulates;
  bool absorbing;
};

// out[r] = a[r] @ matrix, for lists of rows `a` and `out`.
template <class T>
struct RowsTimesMatrix {
  const T* const* a;
  const T* matrix;
  T* const* out;
  int64_t columns;

  // An element of the left operand is found in two steps, of which the first
  // does not depend on k.
  HWY_INLINE const T* LeftRow(int64_t r) const { return a[r]; }
  HWY_INLINE T Left(const T* row, int64_t k) const { return row[k]; }
  HWY_INLINE const T* Right(int64_t k) const { return matrix + k * columns; }
  HWY_INLINE T* Out(int64_t r) const { return out[r]; }
};

// out = the sum over k of the outer products of the rows a[k] and b[k].
template <class T>
struct SumOfOuterProducts {
  const T* const* a;
  const T* const* b;
  T* out;
  int64_t columns;

  HWY_INLINE int64_t LeftRow(int64_t r) const { return r; }
  HWY_INLINE T Left(int64_t row, int64_t k) const { return a[k][row]; }
  HWY_INLINE const T* Right(int64_t k) const { return b[k]; }
  HWY_INLINE T* Out(int64_t r) const { return out + r * columns; }
};

// Absorbing changes only a result that is NaN, so such a one is redone here.
template <class T, class Operands>
HWY_NOINLINE Vector<T> Absorbed(const Operands& operands, int64_t depth,
                                int64_t row, int64_t column, int64_t lanes,
                                Vector<T> sums) {
  T values[kLanes<T>];
  hn::StoreU(sums, Tag<T>(), values);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    if (!std::isnan(values[lane])) continue;
    values[lane] = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const T x = operands.Left(operands.LeftRow(row), k);
      const T y = operands.Right(k)[column + lane];
      if (x != 0 && y != 0) values[lane] += x * y;
    }
  }
  return hn::LoadU(Tag<T>(), values);
}

// kRows rows by kSize vectors. Size 0 is the part of a vector that ends a row.
template <class T, int kRows, int kSize, class Operands>
HWY_NOINLINE void GemmTile(const Operands operands, const GemmShape& shape,
                           int64_t first_row, int64_t column) {
  constexpr int kVectors = std::max(kSize, 1);
  const Tag<T> d;
  const int64_t lanes = kSize == 0 ? shape.columns - column : kLanes<T>;
  const int64_t rows = std::min<int64_t>(kRows, shape.rows - first_row);
  const auto load = [=](const T* from) HWY_ATTR {
    return kSize == 0 ? hn::LoadN(d, from, lanes) : hn::LoadU(d, from);
  };
  decltype(operands.LeftRow(0)) left[kRows];
  Vector<T> sums[kRows][kVectors];
  EDGEFOLD_UNROLL
  for (int r = 0; r < kRows; ++r) {
    // Spare rows repeat the last one, and are not stored.
    left[r] = operands.LeftRow(first_row + std::min<int64_t>(r, rows - 1));
    Fill(sums[r], hn::Zero(d));
  }
  const int64_t depth = shape.depth;
  for (int64_t k = 0; k < depth; ++k) {
    Vector<T> right[kVectors];
    EDGEFOLD_UNROLL
    for (int v = 0; v < kVectors; ++v)
      right[v] = load(operands.Right(k) + column + v * kLanes<T>);
    EDGEFOLD_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vector<T> x = hn::Set(d, operands.Left(left[r], k));
      EDGEFOLD_UNROLL
      for (int v = 0; v < kVectors; ++v)
        sums[r][v] = hn::MulAdd(x, right[v], sums[r][v]);
    }
  }
  const auto store = [&](int64_t r, int64_t v, Vector<T> sum) HWY_ATTR {
    T* const to = operands.Out(first_row + r) + column + v * kLanes<T>;
    if (shape.accumulates) sum = sum + load(to);
    kSize == 0 ? hn::StoreN(sum, d, to, lanes) : hn::StoreU(sum, d, to);
  };
  bool has_nan = false;
  if (shape.absorbing) {
    Vector<T> checks[kVectors];
    Fill(checks, hn::Zero(d));
    _Pragma("GCC unroll 32") for (int i = 0; i < kRows * kVectors; ++i) {
      checks[i % kVectors] =
          checks[i % kVectors] + sums[i / kVectors][i % kVectors];
    }
    EDGEFOLD_UNROLL
    for (int v = 1; v < kVectors; ++v) checks[0] = checks[0] + checks[v];
    has_nan = !hn::AllFalse(d, hn::IsNaN(checks[0]));
  }
  if (HWY_UNLIKELY(has_nan)) {
    // A copy, so that `sums` is never indexed by a variable and stays in
    // registers.
    Vector<T> spilled[kRows * kVectors];
    _Pragma("GCC unroll 32") for (int i = 0; i < kRows * kVectors; ++i) {
      spilled[i] = sums[i / kVectors][i % kVectors];
    }
    for (int64_t i = 0; i < rows * kVectors; ++i) {
      const int64_t r = i / kVectors;
      const int64_t v = i % kVectors;
      store(r, v,
            Absorbed<T>(operands, depth, first_row + r, column + v * kLanes<T>,
                        lanes, spilled[i]));
    }
    return;
  }
  EDGEFOLD_UNROLL
  for (int r = 0; r < kRows; ++r) {
    if (r >= rows) break;
    EDGEFOLD_UNROLL
    for (int v = 0; v < kVectors; ++v) store(r, v, sums[r][v]);
  }
}

template <class T, int kSize, class Operands>
HWY_INLINE void GemmColumns(const Operands& operands, const GemmShape& shape,
                            int64_t column) {
  int64_t row = 0;
  for (; row + 2 < shape.rows; row += 6)
    GemmTile<T, 6, kSize>(operands, shape, row, column);
  if (row < shape.rows) GemmTile<T, 2, kSize>(operands, shape, row, column);
}

template <class T, class Operands>
void Gemm(const Operands& operands, const GemmShape& shape) {
  int64_t column = 0;
  // Six rows of four vectors need 32 registers.
  if constexpr (HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64) {
    for (; column + 4 * kLanes<T> <= shape.columns; column += 4 * kLanes<T>)
      GemmColumns<T, 4>(operands, shape, column);
  }
  for (; column + 2 * kLanes<T> <= shape.columns; column += 2 * kLanes<T>)
    GemmColumns<T, 2>(operands, shape, column);
  for (; column + kLanes<T> <= shape.columns; column += kLanes<T>)
    GemmColumns<T, 1>(operands, shape, column);
  if (column < shape.columns) GemmColumns<T, 0>(operands, shape, column);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
