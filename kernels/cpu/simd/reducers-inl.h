// The state of one tile of one output row while its messages are reduced.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_REDUCERS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_REDUCERS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_REDUCERS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_REDUCERS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "kernels/cpu/simd/message.h"
#include "kernels/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

template <class Tile>
struct Sum {
  using T = typename Tile::Element;
  static constexpr bool kHasWinners = false;

  HWY_INLINE Sum() { Fill(value, hn::Zero(Tag<T>())); }

  template <class Former>
  HWY_INLINE void Take(const Former& former, int64_t position) {
    former.AddTo(position, value);
  }

  // Over one vector, an edge costs less than the latency of an addition, and a
  // row less than a mispredicted branch. So the edges go four at a time, to
  // four accumulators, and those that the last four lack are masked.
  template <class Former>
    requires(Tile::kVectors == 1)
  HWY_INLINE void TakeMany(const Former& former, int64_t position,
                           int64_t end) {
    if (position == end) return;
    const auto zero = hn::Zero(Tag<T>());
    typename Tile::Vectors sums[4] = {{value[0]}, {zero}, {zero}, {zero}};
    for (; position + 4 < end; position += 4) {
      EDGEFOLD_UNROLL
      for (int i = 0; i < 4; ++i) former.AddTo(position + i, sums[i]);
    }
    former.AddTo(position, sums[0]);
    const hn::RebindToSigned<Tag<T>> d;
    const auto left = hn::Set(d, static_cast<int32_t>(end - position));
    EDGEFOLD_UNROLL
    for (int i = 1; i < 4; ++i) {
      const auto before = sums[i][0];
      former.AddTo(std::min(position + i, end - 1), sums[i]);
      sums[i][0] = hn::IfThenElse(
          hn::RebindMask(Tag<T>(), left > hn::Set(d, i)), sums[i][0], before);
    }
    value[0] = (sums[0][0] + sums[1][0]) + (sums[2][0] + sums[3][0]);
  }

  HWY_INLINE void Finish(int64_t degree, bool mean) {
    if (!mean) return;
    const auto divisor =
        hn::Set(Tag<T>(), static_cast<Wide<T>>(std::max<int64_t>(degree, 1)));
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      value[v] = hn::Div(value[v], divisor);
    }
  }

  typename Tile::Vectors value;
};

// Max or min. The first of equal messages wins, and so does the first NaN.
template <class Tile, bool kMax, bool kWinners>
struct Extreme {
  using T = typename Tile::Element;
  using RankTag = hn::RebindToSigned<Tag<T>>;
  static constexpr bool kHasWinners = kWinners;

  HWY_INLINE Extreme() {
    constexpr auto kInfinity = std::numeric_limits<Wide<T>>::infinity();
    Fill(value, hn::Set(Tag<T>(), kMax ? -kInfinity : kInfinity));
    Fill(winner, rank);
  }

  template <class Former>
  HWY_INLINE void Take(const Former& former, int64_t position) {
    typename Tile::Vectors message;
    former.Form(position, message);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      const auto holds = hn::Or(
          kMax ? hn::Ge(value[v], message[v]) : hn::Le(value[v], message[v]),
          hn::IsNaN(value[v]));
      value[v] = hn::IfThenElse(holds, value[v], message[v]);
      winner[v] =
          hn::IfThenElse(hn::RebindMask(RankTag(), holds), winner[v], rank);
    }
    rank = hn::Add(rank, hn::Set(RankTag(), 1));
  }

  HWY_INLINE void Finish(int64_t degree, bool /*mean*/) {
    if (degree == 0) Fill(value, hn::Zero(Tag<T>()));
  }

  typename Tile::Vectors value;
  // The compiler drops these two unless they are stored.
  hn::Vec<RankTag> rank = hn::Zero(RankTag());
  hn::Vec<RankTag> winner[Tile::kVectors];
};

// As Extreme, in half the instructions, but only right if no message is NaN.
template <class Tile, bool kMax, bool kWinners>
struct OrderedExtreme : Extreme<Tile, kMax, kWinners> {
  using T = typename Tile::Element;
  using RankTag = hn::RebindToSigned<Tag<T>>;
  using Exact = Extreme<HWY_NAMESPACE::Tile<T, 0>, kMax, kWinners>;

  HWY_INLINE OrderedExtreme() : nan(hn::MaskFalse(Tag<T>())) {}

  template <class Former>
  HWY_INLINE void Take(const Former& former, int64_t position) {
    typename Tile::Vectors message;
    former.Form(position, message);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      auto& best = this->value[v];
      const auto wins =
          kMax ? hn::Gt(message[v], best) : hn::Lt(message[v], best);
      this->winner[v] = hn::IfThenElse(hn::RebindMask(RankTag(), wins),
                                       this->rank, this->winner[v]);
      best = kMax ? hn::Max(message[v], best) : hn::Min(message[v], best);
    }
    this->rank = hn::Add(this->rank, hn::Set(RankTag(), 1));
    auto any = hn::IsEitherNaN(message[0], message[Tile::kVectors - 1]);
    EDGEFOLD_UNROLL
    for (int v = 1; v < Tile::kVectors - 1; v += 2) {
      any = hn::Or(any, hn::IsEitherNaN(message[v], message[v + 1]));
    }
    nan = hn::Or(nan, any);
  }

  HWY_INLINE bool SawNaN() const { return !hn::AllFalse(Tag<T>(), nan); }

  hn::Mask<Tag<T>> nan;
};

template <bool kMax, bool kWinners>
struct Extremes {
  template <class Tile>
  using Any = Extreme<Tile, kMax, kWinners>;
  template <class Tile>
  using Ordered = OrderedExtreme<Tile, kMax, kWinners>;
};

// A zero after finite messages gives 0, even if their product has overflowed.
template <class Tile>
struct Prod {
  using T = typename Tile::Element;
  static constexpr bool kHasWinners = false;

  HWY_INLINE Prod() {
    Fill(value, hn::Set(Tag<T>(), 1));
    Fill(times_zero, hn::Zero(Tag<T>()));
  }

  template <class Former>
  HWY_INLINE void Take(const Former& former, int64_t position) {
    typename Tile::Vectors message;
    former.Form(position, message);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      times_zero[v] = hn::Mul(times_zero[v], message[v]);
      value[v] = hn::IfThenElse(hn::Eq(message[v], hn::Zero(Tag<T>())),
                                times_zero[v], hn::Mul(value[v], message[v]));
    }
  }

  HWY_INLINE void Finish(int64_t /*degree*/, bool /*mean*/) {}

  typename Tile::Vectors value;
  typename Tile::Vectors times_zero;  // 0 times the messages: 0 or NaN.
};

template <class State, class Former>
HWY_INLINE void TakeAll(State& state, const Former& former, int64_t position,
                        int64_t end) {
  if constexpr (requires { state.TakeMany(former, position, end); }) {
    state.TakeMany(former, position, end);
  } else {
    for (; position < end; ++position) state.Take(former, position);
  }
}

// Writes a finished state, and any winners, at `column` of the sink's first
// row.
template <class State, class Tile>
HWY_INLINE void StoreState(const State& state, Tile tile, const Sink& sink,
                           int64_t column) {
  using T = typename Tile::Element;
  tile.StoreAll(state.value, sink.data + column * ElementBytes<T>(sink.wide),
                sink.wide);
  if constexpr (State::kHasWinners) {
    auto* to = reinterpret_cast<std::byte*>(sink.winners + column);
    EDGEFOLD_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v)
      tile.template Store<int32_t>(state.winner[v], to, v);
  }
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
