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

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/formers-inl.h"
#include "kernels/cpu/simd/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class T, class State>
HWY_NOINLINE void RedoRow(const Message& message, const Reduction& reduction,
                          const Sink& sink, int64_t row);

// The inner loop. A row's state stays in registers, and is written once.
template <class State, class Former, class Tile>
HWY_INLINE void ReduceEachRow(const Former& former, const Message& message,
                              const Reduction& reduction, const Sink& given,
                              int64_t run, const Tile tile) {
  using T = typename Tile::Element;
  const int64_t column = run * message.width + tile.column;
  // These are copied, since stores through std::byte* could alias the fields.
  const bool mean = reduction.reducer == Reducer::kMean;
  const Sink sink = given;
  const int64_t out_size = message.out_size();
  const int64_t* offsets = reduction.offsets.data();
  const int64_t rows = std::ssize(reduction.offsets) - 1;

  for (int64_t row = 0; row < rows; ++row) {
    const int64_t begin = offsets[row];
    const int64_t end = offsets[row + 1];
    State state;
    TakeAll(state, former, begin, end);
    if constexpr (requires { state.SawNaN(); }) {
      if (HWY_UNLIKELY(state.SawNaN())) {
        RedoRow<T, typename State::Exact>(message, reduction, given, row);
        continue;
      }
    }
    state.Finish(end - begin, mean);
    StoreState(state, tile, sink.FromRow(row, out_size), column);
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
    default:
      return ReduceWith<T, PairMessage, Sum, 4>;
  }
}

template <class T, bool kMax>
auto ExtremeKernel(bool winners) {
  constexpr int kMost = HWY_REGISTERS >= 32 ? 8 : 4;
  return winners ? ReduceWith<T, CopyMessage,
                              Extremes<kMax, true>::template Ordered, kMost>
                 : ReduceWith<T, CopyMessage,
                              Extremes<kMax, false>::template Ordered, kMost>;
}

// Recomputes a row in which OrderedExtreme saw a NaN, a vector at a time.
template <class T, class State>
HWY_NOINLINE void RedoRow(const Message& message, const Reduction& reduction,
                          const Sink& sink, int64_t row) {
  for (int64_t run = 0; run < message.runs.kept(); ++run) {
    for (int64_t column = 0; column < message.width; column += kLanes<T>) {
      const Tile<T, 0> tile{column,
                            std::min(kLanes<T>, message.width - column)};
      ReduceEachRow<State>(
          CopyMessage<Tile<T, 0>>(message, run, tile), message,
          {reduction.reducer, reduction.offsets.subspan(row, 2)},
          sink.FromRow(row, message.out_size()), run, tile);
    }
  }
}

template <class T>
void ReduceRows(const Message& message, const Reduction& reduction,
                const Sink& sink) {
  const bool winners = sink.winners != nullptr;
  const auto kernel =
      reduction.reducer == Reducer::kMax   ? ExtremeKernel<T, true>(winners)
      : reduction.reducer == Reducer::kMin ? ExtremeKernel<T, false>(winners)
                                           : SumKernel<T>(message.kind);
  kernel(message, reduction, sink);
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
