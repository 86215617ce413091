// Sum, max and min on a dense graph. A panel is a range of the gathered rows,
// and a slice is 128 bytes of each, so that a panel's slices fit in the cache.
// Each output row's state is carried across panels, which keeps its edge order.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_REDUCE_PANELS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_REDUCE_PANELS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_REDUCE_PANELS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_REDUCE_PANELS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/cpu/simd/dispatch.h"
#include "kernels/cpu/simd/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class T>
using Slice = Tile<T, Panels::kSliceBytes / (kLanes<T> * sizeof(Wide<T>))>;

template <class V, size_t kCount>
HWY_INLINE void LoadVectors(const std::byte* from, V (&values)[kCount]) {
  EDGEFOLD_UNROLL
  for (size_t v = 0; v < kCount; ++v) {
    values[v] =
        hn::Load(hn::DFromV<V>(),
                 reinterpret_cast<const hn::TFromV<V>*>(from + v * sizeof(V)));
  }
}

template <class V, size_t kCount>
HWY_INLINE void StoreVectors(const V (&values)[kCount], std::byte* to) {
  EDGEFOLD_UNROLL
  for (size_t v = 0; v < kCount; ++v) {
    hn::Store(values[v], hn::DFromV<V>(),
              reinterpret_cast<hn::TFromV<V>*>(to + v * sizeof(V)));
  }
}

// The messages of one panel, whose slices have been widened and packed.
template <class T, bool kWeighted>
struct PackedMessage {
  using Vectors = typename Slice<T>::Vectors;

  HWY_INLINE void Form(int64_t edge, Vectors& out) const {
    LoadVectors(panel + columns[edge] * Panels::kSliceBytes, out);
  }

  HWY_INLINE void AddTo(int64_t edge, Vectors& sum) const {
    Vectors x;
    Form(edge, x);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Slice<T>::kVectors; ++v) {
      sum[v] = kWeighted
                   ? hn::MulAdd(x[v], hn::Set(Tag<T>(), weights[edge]), sum[v])
                   : hn::Add(sum[v], x[v]);
    }
  }

  const std::byte* panel;
  const uint16_t* columns;
  const Wide<T>* weights;
};

// Holds the state of each of a part's rows and segments between panels.
template <class State>
struct SavedStates {
  static constexpr int64_t kBytes =
      Panels::kSliceBytes * (State::kHasWinners ? 2 : 1);

  HWY_INLINE State Load(int64_t unit, int32_t rank) const {
    State state;
    const std::byte* from = memory + unit * kBytes;
    LoadVectors(from, state.value);
    if constexpr (State::kHasWinners) {
      LoadVectors(from + Panels::kSliceBytes, state.winner);
      state.rank = hn::Set(typename State::RankTag(), rank);
    }
    return state;
  }

  HWY_INLINE void Save(int64_t unit, const State& state) const {
    std::byte* to = memory + unit * kBytes;
    StoreVectors(state.value, to);
    if constexpr (State::kHasWinners) {
      StoreVectors(state.winner, to + Panels::kSliceBytes);
    }
  }

  HWY_INLINE void Prefetch(int64_t unit) const {
    EDGEFOLD_UNROLL
    for (int64_t i = 0; i < kBytes; i += kCacheLine)
      __builtin_prefetch(memory + unit * kBytes + i);
  }

  std::byte* memory;
};

// A last slice that is too narrow starts early, and overlaps the one before.
template <class T>
HWY_INLINE Slice<T> SliceOf(const PanelTask& task) {
  constexpr int64_t kWidth = Slice<T>::kVectors * kLanes<T>;
  return {task.slice.end - kWidth, kWidth};
}

// Copies a panel's slices to `task.panel`, and returns whether any has a NaN.
template <class T>
HWY_NOINLINE bool PackPanel(const PanelTask& task, int64_t panel) {
  constexpr int64_t kRowsAhead = 16;
  const Slice<T> slice = SliceOf<T>(task);
  const int64_t first = panel << task.panels.shift();
  const int64_t count = std::min(int64_t{1} << task.panels.shift(),
                                 task.panels.num_columns() - first);
  const int64_t step = task.x.row_bytes;
  const std::byte* from = task.x.data + first * step + slice.column * sizeof(T);
  std::byte* const to = task.panel;
  auto nan = hn::MaskFalse(Tag<T>());
  for (int64_t i = 0; i < count; ++i) {
    const std::byte* later = from + std::min(i + kRowsAhead, count - 1) * step;
    __builtin_prefetch(later);
    __builtin_prefetch(later + Slice<T>::kBytes - 1);
    typename Slice<T>::Vectors values;
    slice.LoadAll(from + i * step, false, values);
    StoreVectors(values, to + i * Panels::kSliceBytes);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Slice<T>::kVectors; v += 2) {
      nan = hn::Or(nan, hn::IsEitherNaN(values[v], values[v + 1]));
    }
  }
  return !hn::AllFalse(Tag<T>(), nan);
}

template <class T, class State>
HWY_NOINLINE void FinishUnits(const PanelTask& task, SavedStates<State> saved) {
  const Slice<T> slice = SliceOf<T>(task);
  const int64_t skipped = task.slice.begin - slice.column;
  // Store only this task's columns, as another thread may be writing the rest.
  const auto store = [&](std::byte* row, int64_t size,
                         const auto& write) HWY_ATTR {
    if (skipped == 0) return write(row + slice.column * size);
    std::byte whole[Panels::kSliceBytes];
    write(whole);
    std::memcpy(row + task.slice.begin * size, whole + skipped * size,
                (slice.width - skipped) * size);
  };
  for (int64_t i = 0; i < std::ssize(task.part.units); ++i) {
    const Panels::Unit& unit = task.part.units[i];
    const Sink sink = (unit.is_segment ? task.segments : task.rows)
                          .FromRow(unit.number, task.width);
    State state = saved.Load(i, 0);
    state.Finish(unit.size, task.reducer == Reducer::kMean && !unit.is_segment);
    store(sink.data, ElementBytes<T>(sink.wide), [&](std::byte* to) HWY_ATTR {
      slice.StoreAll(state.value, to, sink.wide);
    });
    if constexpr (State::kHasWinners) {
      store(reinterpret_cast<std::byte*>(sink.winners), sizeof(int32_t),
            [&](std::byte* to) HWY_ATTR {
              for (int v = 0; v < Slice<T>::kVectors; ++v) {
                slice.template Store<int32_t>(state.winner[v], to, v);
              }
            });
    }
  }
}

template <class T, class State, bool kWeighted>
HWY_NOINLINE void TakePanel(const PanelTask& task, int64_t panel) {
  const Panels::Part& part = task.part;
  const SavedStates<State> saved{task.states};
  const PackedMessage<T, kWeighted> message{
      task.panel, part.columns.get(),
      reinterpret_cast<const Wide<T>*>(task.weights)};
  int64_t edge = part.first_column[panel];
  const Panels::Run* const last = part.runs.data() + part.first_run[panel + 1];
  for (const Panels::Run* run = part.runs.data() + part.first_run[panel];
       run != last; ++run) {
    const auto [unit, rank, size] = *run;
    saved.Prefetch(run[Panels::kRunsOfPadding].unit);
    State state = saved.Load(unit, rank);
    for (const int64_t end = edge + size; edge < end; ++edge)
      state.Take(message, edge);
    saved.Save(unit, state);
  }
}

// `Quick` is a faster `State` that is used until a panel holds a NaN.
template <class T, class State, class Quick, bool kWeighted = false>
void ReducePanelsWith(const PanelTask& task) {
  const SavedStates<State> saved{task.states};
  for (int64_t unit = 0; unit < std::ssize(task.part.units); ++unit)
    saved.Save(unit, State());
  bool saw_nan = false;
  for (int64_t panel = 0; panel < task.panels.num_panels(); ++panel) {
    if (task.part.first_run[panel] == task.part.first_run[panel + 1]) continue;
    saw_nan |= PackPanel<T>(task, panel);
    (saw_nan ? TakePanel<T, State, kWeighted>
             : TakePanel<T, Quick, kWeighted>)(task, panel);
  }
  FinishUnits<T>(task, saved);
}

template <class T, bool kMax, bool kWinners>
void ComparePanels(const PanelTask& task) {
  ReducePanelsWith<T, Extreme<Slice<T>, kMax, kWinners>,
                   OrderedExtreme<Slice<T>, kMax, kWinners>>(task);
}

template <class T>
void ReducePanels(const PanelTask& task) {
  using Adding = Sum<Slice<T>>;
  const bool winners = task.rows.winners != nullptr;
  if (task.reducer == Reducer::kMax) {
    (winners ? ComparePanels<T, true, true>
             : ComparePanels<T, true, false>)(task);
  } else if (task.reducer == Reducer::kMin) {
    (winners ? ComparePanels<T, false, true>
             : ComparePanels<T, false, false>)(task);
  } else {
    (task.weights == nullptr ? ReducePanelsWith<T, Adding, Adding>
                             : ReducePanelsWith<T, Adding, Adding, true>)(task);
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
