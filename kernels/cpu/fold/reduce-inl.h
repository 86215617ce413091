// The loops of kReduce. Each holds a few vectors of a row in registers while it
// goes through that row's items.

#if defined(EDGEFOLD_KERNELS_CPU_FOLD_REDUCE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_FOLD_REDUCE_INL_H_
#undef EDGEFOLD_KERNELS_CPU_FOLD_REDUCE_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_FOLD_REDUCE_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/fold/block.h"
#include "kernels/cpu/fold/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// What multiplies each term of a sum.
enum class Factor : uint8_t { kNone, kVector, kScalar };

// Where one vector of a row lies in the two operands and in the output.
struct Column {
  int64_t x;
  int64_t y;
  int64_t out;
};

template <class T, Reducer kReducer, Factor kFactor = Factor::kNone,
          bool kAbsorbing = false, bool kRecords = false>
class RunReducer {
 public:
  static void Run(const Instruction& reduce, const Block& block) {
    const int64_t inner = reduce.extents[2];
    const auto column = [&](int64_t j, int64_t k) {
      const PerLoop& y = reduce.in.back().steps;
      return Column{j * reduce.in[0].steps[1] + k, j * y[1] + k * y[2],
                    j * inner + k};
    };
    Column columns[4];
    int waiting = 0;
    for (int64_t j = 0; j < reduce.extents[1]; ++j) {
      int64_t k = 0;
      for (; k + kLanes<T> <= inner; k += kLanes<T>) {
        columns[waiting++] = column(j, k);
        if (waiting < 4) continue;
        ReduceColumns<4>(reduce, block, columns, kLanes<T>);
        waiting = 0;
      }
      const Column rest = column(j, k);
      if (k < inner) ReduceColumns<0>(reduce, block, &rest, inner - k);
    }
    if (waiting >= 2) ReduceColumns<2>(reduce, block, columns, kLanes<T>);
    if (waiting % 2 == 1)
      ReduceColumns<1>(reduce, block, &columns[waiting - 1], kLanes<T>);
  }

 private:
  using V = Vector<T>;
  using Integers = hn::RebindToSigned<Tag<T>>;

  // A tie keeps the earlier item, and the first NaN beats everything.
  static HWY_INLINE auto Displaces(V x, V best) {
    return hn::AndNot(kReducer == Reducer::kMax ? best >= x : best <= x,
                      hn::Eq(best, best));
  }

  // Size 0 is one vector, of which only `lanes` are used.
  template <int kSize>
  static HWY_NOINLINE void ReduceColumns(const Instruction& reduce,
                                         const Block& block,
                                         const Column* given, int64_t lanes) {
    constexpr int kVectors = std::max(kSize, 1);
    constexpr bool kSums = kReducer == Reducer::kSum;
    const Tag<T> d;
    const auto load = [=](const T* from) HWY_ATTR {
      return kSize == 0 ? hn::LoadN(d, from, lanes) : hn::LoadU(d, from);
    };
    const auto store = [=](auto tag, auto value, auto* to) HWY_ATTR {
      kSize == 0 ? hn::StoreN(value, tag, to, lanes)
                 : hn::StoreU(value, tag, to);
    };
    Column columns[kVectors];
    std::copy_n(given, kVectors, columns);
    const ItemRows<T> xs = block.Open<T>(reduce.in.front());
    const ItemRows<T> ys = block.Open<T>(reduce.in.back());
    const ItemRows<T> rows = block.Open<T>(reduce.out);
    const int64_t count = block.count;
    const int64_t* run_end = reduce.out.lookup < 0 ? &count : block.run_ends;
    for (int64_t item = 0; item < count;) {
      T* const row = rows[item];
      int32_t* winners = nullptr;
      V totals[kVectors];
      [[maybe_unused]] hn::Vec<Integers> ranks[kVectors];
      if constexpr (kRecords) {
        const ArrayRows& array = block.arrays[reduce.winners];
        winners = reinterpret_cast<int32_t*>(array.data) +
                  rows.ids[item] * array.stride;
      }
      EDGEFOLD_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        // A sum starts afresh, which loses less than adding to a large total.
        totals[v] = kSums ? hn::Zero(d) : load(row + columns[v].out);
        if constexpr (kRecords)
          ranks[v] = LoadWinners<T>(winners + columns[v].out, lanes);
      }
      for (const int64_t end = *run_end++; item < end; ++item) {
        const T* const x_row = xs[item];
        const T* const y_row = ys[item];
        EDGEFOLD_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const V x = load(x_row + columns[v].x);
          V& total = totals[v];
          if constexpr (kFactor != Factor::kNone) {
            const T* from = y_row + columns[v].y;
            const V y =
                kFactor == Factor::kVector ? load(from) : hn::Set(d, *from);
            total = kAbsorbing ? total + Math<T>::absorbing_product(x, y)
                               : hn::MulAdd(x, y, total);
          } else if constexpr (kSums || kReducer == Reducer::kProd) {
            total = kSums ? total + x : total * x;
          } else {
            const auto wins = Displaces(x, total);
            total = hn::IfThenElse(wins, x, total);
            if constexpr (kRecords) {
              ranks[v] = hn::IfThenElse(hn::RebindMask(Integers(), wins),
                                        hn::Set(Integers(), block.ranks[item]),
                                        ranks[v]);
            }
          }
        }
      }
      EDGEFOLD_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        T* const to = row + columns[v].out;
        store(d, kSums ? load(to) + totals[v] : totals[v], to);
        const hn::Rebind<int32_t, Tag<T>> narrow;
        if constexpr (kRecords && sizeof(T) == sizeof(int32_t)) {
          store(narrow, ranks[v], winners + columns[v].out);
        } else if constexpr (kRecords) {
          store(narrow, hn::DemoteTo(narrow, ranks[v]),
                winners + columns[v].out);
        }
      }
    }
  }
};

template <class T, Reducer kReducer>
BlockKernel SelectingKernel(bool records) {
  return records ? RunReducer<T, kReducer, Factor::kNone, false, true>::Run
                 : RunReducer<T, kReducer>::Run;
}

template <class T, Factor kFactor>
BlockKernel WeightedKernel(bool absorbing) {
  return absorbing ? RunReducer<T, Reducer::kSum, kFactor, true>::Run
                   : RunReducer<T, Reducer::kSum, kFactor>::Run;
}

template <class T>
BlockKernel ReduceKernelFor(const Instruction& reduce) {
  if (reduce.reducer == Reducer::kMax)
    return SelectingKernel<T, Reducer::kMax>(reduce.winners >= 0);
  if (reduce.reducer == Reducer::kMin)
    return SelectingKernel<T, Reducer::kMin>(reduce.winners >= 0);
  if (reduce.reducer == Reducer::kProd)
    return RunReducer<T, Reducer::kProd>::Run;
  if (reduce.in.size() == 1) return RunReducer<T, Reducer::kSum>::Run;
  return reduce.in[1].steps[2] == 0
             ? WeightedKernel<T, Factor::kScalar>(reduce.absorbing)
             : WeightedKernel<T, Factor::kVector>(reduce.absorbing);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
