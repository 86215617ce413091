// The loops of kMatmul, kOuter and their sums. Items that share a matrix, or a
// row of the output, become the rows or the depth of one product.

#if defined(EDGEFOLD_KERNELS_CPU_FOLD_PRODUCTS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_FOLD_PRODUCTS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_FOLD_PRODUCTS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_FOLD_PRODUCTS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <utility>

#include "kernels/cpu/fold/block.h"
#include "kernels/cpu/fold/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// The operands and the output of each product of a block.
template <class T>
struct Products {
  // A sink needs one product for all the neighbours that have the same second
  // operand and output, since it can first add up their first operands.
  Products(const Instruction& product, const Block& block)
      : a(reinterpret_cast<T**>(block.pointers)),
        b(a + block.count),
        out(b + block.count),
        spare(out + block.count) {
    const Tag<T> d;
    const ItemRows<T> as = block.Open<T>(product.in[0]);
    const ItemRows<T> bs = block.Open<T>(product.in[1]);
    const ItemRows<T> outs = block.Open<T>(product.out);
    const int64_t size = ScratchOfProduct(product).sums;
    const int64_t items = block.count;
    for (int64_t item = 0; item < items; ++item) a[item] = as[item];
    for (int64_t item = 0; item < items; ++item) b[item] = bs[item];
    for (int64_t item = 0; item < items; ++item) out[item] = outs[item];
    count = items;
    if (size == 0 || product.in[1].home == Register::Home::kSlot) return;
    T* sum = reinterpret_cast<T*>(block.sums);
    int64_t kept = 0;
    for (int64_t item = 0, end = 0; item < items; item = end, ++kept) {
      while (end < items && b[end] == b[item] && out[end] == out[item]) ++end;
      T* first = a[item];
      if (end > item + 1) {
        for (int64_t k = 0; k < size; k += kLanes<T>) {
          Vector<T> total = hn::Zero(d);
          for (int64_t i = item; i < end; ++i)
            total = total + hn::LoadN(d, a[i] + k, size - k);
          hn::StoreU(total, d, sum + k);
        }
        first = std::exchange(sum, sum + size);
      }
      a[kept] = first;
      b[kept] = b[item];
      out[kept] = out[item];
    }
    count = kept;
  }

  // Calls body(begin, end) for each run of products with the same key.
  template <class Body>
  HWY_INLINE void ForEachRun(T* const* keys, const Body& body) const {
    for (int64_t begin = 0, end = 0; begin < count; begin = end) {
      while (end < count && keys[end] == keys[begin]) ++end;
      body(begin, end);
    }
  }

  // Lists the rows of matrix `index`, of rows x width, for each of a run.
  static HWY_INLINE T* const* RowsOf(T* const* items, int64_t count,
                                     int64_t index, int64_t rows, int64_t width,
                                     T** list) {
    if (index == 0 && rows == 1) return items;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t r = 0; r < rows; ++r)
        list[i * rows + r] = items[i] + (index * rows + r) * width;
    }
    return list;
  }

  T** a;
  T** b;
  T** out;
  T** spare;
  int64_t count = 0;
};

template <class T>
void MultiplyItems(const Instruction& product, const Block& block) {
  const Products<T> all(product, block);
  const int64_t rows = product.extents[1];
  const int64_t depth = product.extents[2];
  const int64_t columns = product.columns;
  all.ForEachRun(all.b, [&](int64_t begin, int64_t end) HWY_ATTR {
    const int64_t count = end - begin;
    for (int64_t i = 0; i < product.extents[0]; ++i) {
      Gemm<T>(
          RowsTimesMatrix<T>{
              all.RowsOf(all.a + begin, count, i, rows, depth, all.spare),
              all.b[begin] + i * depth * columns,
              all.RowsOf(all.out + begin, count, i, rows, columns,
                         all.spare + count * rows),
              columns},
          {count * rows, depth, columns, product.is_sink(), product.absorbing});
    }
  });
}

template <class T>
void FormOuterProducts(const Instruction& product, const Block& block) {
  const Products<T> all(product, block);
  const int64_t rows = product.extents[1];
  const int64_t width = product.extents[2];
  const int64_t columns = product.columns;
  all.ForEachRun(all.out, [&](int64_t begin, int64_t end) HWY_ATTR {
    const int64_t count = end - begin;
    for (int64_t i = 0; i < product.extents[0]; ++i) {
      Gemm<T>(
          SumOfOuterProducts<T>{
              all.RowsOf(all.a + begin, count, i, rows, width, all.spare),
              all.RowsOf(all.b + begin, count, i, rows, columns,
                         all.spare + count * rows),
              all.out[begin] + i * width * columns, columns},
          {width, count * rows, columns, product.is_sink(), product.absorbing});
    }
  });
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
