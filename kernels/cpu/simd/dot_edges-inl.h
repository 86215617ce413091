// Writes one sum over features for each edge and run: u_dot_v, and the gradient
// of a scalar or per-head weight.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_DOT_EDGES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_DOT_EDGES_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_DOT_EDGES_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_DOT_EDGES_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/formers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

inline constexpr int kAnySize = 9;

// Maps an edge to a vector whose lanes add up to x . y. The run has kSize
// vectors, as in Tile, or any number for kAnySize.
template <class T, int kSize>
class DotLanes {
 public:
  HWY_INLINE DotLanes(const Message& message, int64_t run)
      : x_(message, run, 0, 0),
        y_(message, run, 1, 0),
        width_(message.width),
        new_lanes_(hn::Not(hn::FirstN(Tag<T>(), -width_ & (kLanes<T> - 1)))) {}

  // Whether this is u_dot_v over at most two vectors, where the cursors'
  // branches would cost as much as the arithmetic.
  HWY_INLINE bool IsShortAndUsual() const {
    return kSize <= 2 && x_.int32_ids() && y_.int32_ids() && !y_.far();
  }

  HWY_INLINE Vector<T> operator()(int64_t position) const {
    const int64_t bytes =
        kSize < kAnySize ? Tile<T, kSize>::kBytes : width_ * sizeof(T);
    x_.Prefetch(position, bytes);
    y_.Prefetch(position, bytes);
    const std::byte* x = x_.At(position);
    const std::byte* y = y_.At(position);
    if constexpr (kSize == 0) {
      const Tile<T, 0> tile{0, width_};
      return hn::Mul(tile.template Load<T>(x, 0), tile.template Load<T>(y, 0));
    } else {
      // The last vector goes first, without the lanes that it overlaps.
      const int64_t last = width_ - kLanes<T>;
      Vector<T> even =
          hn::IfThenElseZero(new_lanes_, hn::Mul(Load(x, last), Load(y, last)));
      if constexpr (kSize <= 4) {
        EDGEFOLD_UNROLL
        for (int64_t i = 0; i < (kSize - 1) * kLanes<T>; i += kLanes<T>) {
          even = hn::MulAdd(Load(x, i), Load(y, i), even);
        }
        return even;
      }
      Vector<T> odd = hn::Zero(Tag<T>());
      int64_t i = 0;
      const int64_t stop = kSize < kAnySize ? (kSize - 1) * kLanes<T> : last;
      _Pragma("GCC unroll 3") for (; i + kLanes<T> < stop; i += 2 * kLanes<T>) {
        odd = hn::MulAdd(Load(x, i), Load(y, i), odd);
        even = hn::MulAdd(Load(x, i + kLanes<T>), Load(y, i + kLanes<T>), even);
      }
      if (i < stop) odd = hn::MulAdd(Load(x, i), Load(y, i), odd);
      return hn::Add(even, odd);
    }
  }

 private:
  static HWY_INLINE Vector<T> Load(const std::byte* run, int64_t column) {
    return Tile<T, 1>().template Load<T>(run + column * sizeof(T), 0);
  }

  Cursor<T> x_;
  Cursor<T> y_;
  int64_t width_;
  hn::Mask<Tag<T>> new_lanes_;
};

template <class T, class Lanes>
HWY_NOINLINE void DotRun(const Message& message, Range positions, int64_t run,
                         Wide<T>* out) {
  const Lanes lanes(message, run);
  const int64_t runs = message.runs.kept();
  Vector<T> batch[kLanes<T>];
  Fill(batch, hn::Zero(Tag<T>()));
  for (auto [begin, end] = positions; begin < end;
       begin += kLanes<T>, out += kLanes<T> * runs) {
    const int64_t count = std::min(kLanes<T>, end - begin);
    if (count == kLanes<T> && lanes.IsShortAndUsual()) {
      // This copy of the loop is unrolled, and has no cursor branches left.
      EDGEFOLD_UNROLL
      for (int64_t i = 0; i < kLanes<T>; ++i) batch[i] = lanes(begin + i);
    } else {
      for (int64_t i = 0; i < count; ++i) batch[i] = lanes(begin + i);
    }
    Wide<T> sums[kLanes<T>];
    hn::StoreU(SumEach<T, kLanes<T>>(batch), Tag<T>(), runs == 1 ? out : sums);
    for (int64_t i = 0; runs > 1 && i < count; ++i)
      out[i * runs + run] = sums[i];
  }
}

template <class T>
auto DotKernel(const Message& message) {
  if (message.width < kLanes<T>) return DotRun<T, DotLanes<T, 0>>;
  if (message.width == kLanes<T>) return DotRun<T, DotLanes<T, 1>>;
  if (message.width <= 2 * kLanes<T>) return DotRun<T, DotLanes<T, 2>>;
  if (message.width <= 3 * kLanes<T>) return DotRun<T, DotLanes<T, 3>>;
  if (message.width <= 4 * kLanes<T>) return DotRun<T, DotLanes<T, 4>>;
  if (message.width == 8 * kLanes<T>) return DotRun<T, DotLanes<T, 8>>;
  return DotRun<T, DotLanes<T, kAnySize>>;
}

template <class T>
void DotEdges(const Message& message, Range positions, std::byte* out) {
  const auto kernel = DotKernel<T>(message);
  for (int64_t run = 0; run < message.runs.kept(); ++run)
    kernel(message, positions, run, reinterpret_cast<Wide<T>*>(out));
}

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
