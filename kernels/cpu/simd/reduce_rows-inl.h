// Reduces messages into rows: copy_u_sum, u_mul_e_sum, copy_u_max and the rest,
// and their gradients toward nodes.
//
// u_mul_e_sum over 64 floats on AVX-512 is one Tile of four vectors, with
// ScaledMessage as the Former and Sum as the State. Each edge loads its
// source's id, broadcasts its weight, and does four fused multiply-adds.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_REDUCE_ROWS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_REDUCE_ROWS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_REDUCE_ROWS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_REDUCE_ROWS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/formers-inl.h"
#include "kernels/cpu/simd/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class T>
HWY_NOINLINE void RedoRow(const Message& message, const Reduction& reduction,
                          const Sink& sink, int64_t row);

// The inner loop. A row's state stays in registers, and is written once.
template <class State, class Former, class Tile>
HWY_INLINE void ReduceEachRow(const Former& former, const Message& message,
                              const Reduction& reduction, const Sink& sink,
                              int64_t run, const Tile tile) {
  using T = typename Tile::Element;
  const int64_t column = run * message.width + tile.column;
  // These are copied, since stores through std::byte* could alias the fields.
  const bool mean = reduction.reducer == Reducer::kMean;
  const bool wide = sink.wide;
  const int64_t row_bytes = sink.row_bytes;
  const int64_t out_size = message.out_size();
  const int64_t* offsets = reduction.offsets.data();
  const int64_t rows = std::ssize(reduction.offsets) - 1;
  std::byte* const out = sink.data + column * ElementBytes<T>(wide);
  int32_t* const winners = sink.winners;

  for (int64_t row = 0; row < rows; ++row) {
    const int64_t begin = offsets[row];
    const int64_t end = offsets[row + 1];
    State state;
    int64_t position = begin;
    if constexpr (requires { state.TakeMany(former, begin, end); }) {
      position = state.TakeMany(former, begin, end);
    }
    for (; position < end; ++position) state.Take(former, position);
    if constexpr (requires { state.SawNaN(); }) {
      if (HWY_UNLIKELY(state.SawNaN())) {
        RedoRow<T>(message, reduction, sink, row);
        continue;
      }
    }
    state.Finish(end - begin, mean);
    tile.StoreAll(state.value, out + row * row_bytes, wide);
    if constexpr (State::kHasWinners) {
      auto* to =
          reinterpret_cast<std::byte*>(winners + row * out_size + column);
      EDGEFOLD_UNROLL
      for (int v = 0; v < Tile::kVectors; ++v) {
        tile.template Store<int32_t>(state.winner[v], to, v);
      }
    }
  }
}

template <class Former, class State, class Tile>
HWY_NOINLINE void ReduceTile(const Message& message, const Reduction& reduction,
                             const Sink& sink, int64_t run, const Tile tile) {
  const Former former(message, run, tile);
  // Over few vectors, a cursor's branches cost as much as the arithmetic. Only
  // the usual cases get loops without them, as each adds to the build's time.
  if constexpr (std::is_same_v<typename Tile::Element, float> &&
                Tile::kVectors <= 4 && HWY_TARGET != HWY_SSE2 &&
                requires { former.cursor(); }) {
    // The calls are identical, but each is inlined with its branches resolved.
    if (former.cursor().int32_ids() && former.cursor().far()) {
      return ReduceEachRow<State>(former, message, reduction, sink, run, tile);
    }
    if (former.cursor().int32_ids()) {
      return ReduceEachRow<State>(former, message, reduction, sink, run, tile);
    }
  }
  ReduceEachRow<State>(former, message, reduction, sink, run, tile);
}

template <class T, template <class> class Former, template <class> class State,
          int kMostVectors>
void ReduceWith(const Message& message, const Reduction& reduction,
                const Sink& sink) {
  ForEachRunAndTile<T, kMostVectors>(
      message, [&]<class Tile>(int64_t run, Tile tile) HWY_ATTR {
        ReduceTile<Former<Tile>, State<Tile>>(message, reduction, sink, run,
                                              tile);
      });
}

template <class T>
auto SumKernel(MessageKind kind) {
  switch (kind) {
    case MessageKind::kCopy:
      return ReduceWith<T, CopyMessage, Sum, 8>;
    case MessageKind::kScaled:
      return ReduceWith<T, ScaledMessage, Sum, 8>;
    case MessageKind::kPerHead:
      return ReduceWith<T, PerHeadMessage, Sum, 8>;
    case MessageKind::kPair:
      return ReduceWith<T, PairMessage, Sum, 4>;
    default:
      return ReduceWith<T, GeneralMessage, Sum, 4>;
  }
}

template <class T, class States>
auto ExtremeKernel(MessageKind kind) {
  constexpr int kMostVectors = HWY_REGISTERS >= 32 ? 8 : 4;
  return kind == MessageKind::kCopy
             ? ReduceWith<T, CopyMessage, States::template Ordered,
                          kMostVectors>
             : ReduceWith<T, GeneralMessage, States::template Any, 4>;
}

template <class T>
auto RowKernel(MessageKind kind, Reducer reducer, bool winners) {
  switch (reducer) {
    case Reducer::kMax:
      return winners ? ExtremeKernel<T, Extremes<true, true>>(kind)
                     : ExtremeKernel<T, Extremes<true, false>>(kind);
    case Reducer::kMin:
      return winners ? ExtremeKernel<T, Extremes<false, true>>(kind)
                     : ExtremeKernel<T, Extremes<false, false>>(kind);
    case Reducer::kProd:
      return ReduceWith<T, GeneralMessage, Prod, 4>;
    default:
      return SumKernel<T>(kind);
  }
}

// Recomputes a row in which OrderedExtreme saw a NaN, with the general kernel.
template <class T>
HWY_NOINLINE void RedoRow(const Message& message, const Reduction& reduction,
                          const Sink& sink, int64_t row) {
  RowKernel<T>(MessageKind::kGeneral, reduction.reducer,
               sink.winners != nullptr)(
      message, {reduction.reducer, reduction.offsets.subspan(row, 2)},
      sink.FromRow(row, message.out_size()));
}

template <class T>
void ReduceRows(const Message& message, const Reduction& reduction,
                const Sink& sink) {
  RowKernel<T>(message.kind, reduction.reducer, sink.winners != nullptr)(
      message, reduction, sink);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
