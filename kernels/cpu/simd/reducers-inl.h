// The state of one tile of one output row while its messages are reduced.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_REDUCERS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_REDUCERS_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_REDUCERS_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_REDUCERS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <limits>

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

  // One accumulator is bound by latency, so a long row gets four, which take
  // its edges in turn. Returns the first position that is left for Take.
  template <class Former>
    requires(Tile::kVectors == 1 && !requires { Former::kIsInterpreted; })
  HWY_INLINE int64_t TakeMany(const Former& former, int64_t position,
                              int64_t end) {
    constexpr int64_t kLongRow = 16;
    if (end - position < kLongRow) return position;
    typename Tile::Vectors others[3] = {{value[0]}, {value[0]}, {value[0]}};
    for (; position + 4 <= end; position += 4) {
      former.AddTo(position, value);
      former.AddTo(position + 1, others[0]);
      former.AddTo(position + 2, others[1]);
      former.AddTo(position + 3, others[2]);
    }
    value[0] = hn::Add(hn::Add(value[0], others[0][0]),
                       hn::Add(others[1][0], others[2][0]));
    return position;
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

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
