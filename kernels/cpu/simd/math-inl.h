// The functions in which kernels/message/elementwise.h writes its values, for
// vectors. Each is right to a few units in the last place over its whole range,
// and gives what the C library does for zeros, infinities and NaN.

#if defined(EDGEFOLD_KERNELS_CPU_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef EDGEFOLD_KERNELS_CPU_SIMD_MATH_INL_H_
#undef EDGEFOLD_KERNELS_CPU_SIMD_MATH_INL_H_
#else
#define EDGEFOLD_KERNELS_CPU_SIMD_MATH_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <type_traits>

#include "kernels/cpu/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace edgefold::internal::cpu::HWY_NAMESPACE {

// NOLINTBEGIN(readability-identifier-naming)
template <class T>
struct Math {
  using V = Vector<T>;
  using Mask = hn::Mask<Tag<T>>;
  static constexpr bool kIsDouble = std::is_same_v<T, double>;
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  static HWY_INLINE V is(double number) {
    return hn::Set(Tag<T>(), static_cast<T>(number));
  }
  static HWY_INLINE V pick(Mask mask, V yes, V no) {
    return hn::IfThenElse(mask, yes, no);
  }
  static HWY_INLINE V zero_if(Mask mask, V x) {
    return hn::IfThenZeroElse(mask, x);
  }
  static HWY_INLINE V absorbing_product(V x, V y) {
    return zero_if(x == is(0), y) * zero_if(y == is(0), x);
  }
  static HWY_INLINE V magnitude(V x) { return hn::Abs(x); }
  static HWY_INLINE V square_root(V x) { return hn::Sqrt(x); }

  static HWY_INLINE V exponential(V x) {
    V twos;
    const V excess = ReducedExpm1(Clamped(x, -kLimit, kLimit), twos);
    return TimesPowerOfTwo(excess + is(1), twos);
  }

  static HWY_INLINE V exponential_minus_one(V x) {
    const auto is_large = x > is(kFlat);
    if (!hn::AllFalse(Tag<T>(), is_large))
      return pick(is_large, exponential(x), ModestExpm1(x));
    return ModestExpm1(x);
  }

  static HWY_INLINE V logarithm(V x) {
    const V special =
        pick(x == is(0), is(-kInfinity), pick(x < is(0), hn::NaN(Tag<T>()), x));
    return pick(hn::And(x > is(0), x < is(kInfinity)), hn::Log(Tag<T>(), x),
                special);
  }

  // For an x that is not negative, or a y that is no integer. exp(y log x)
  // would magnify the error of the logarithm, so x is first split into m * 2^e.
  static HWY_INLINE V power(V x, V y) {
    x = pick(x == is(-kInfinity), is(kInfinity), x);
    const V log_x = logarithm(x);
    const V e = hn::Round(log_x * is(std::numbers::log2e));
    const V m = TimesPowerOfTwo(x, hn::Neg(e));
    // Without its last 12 bits, y has an exact product with e.
    const hn::RebindToUnsigned<Tag<T>> bits;
    const V high = hn::AndNot(hn::BitCast(Tag<T>(), hn::Set(bits, 0xFFF)), y);
    const V twos = hn::Round(high * e);
    const V rest = (high * e - twos) + (y - high) * e;
    const V exponent =
        hn::MulAdd(rest, is(std::numbers::ln2), y * hn::Log(Tag<T>(), m));
    const auto is_split =
        hn::And(hn::Abs(y * log_x) < is(kLimit), hn::Abs(exponent) < is(kFlat));
    const V result = exponential(pick(is_split, exponent, y * log_x));
    return TimesPowerOfTwo(result, hn::IfThenElseZero(is_split, twos));
  }

  static HWY_INLINE V sine(V x) {
    const V fast = pick(x == is(0), x, hn::Sin(Tag<T>(), x));
    return IsWithinReach(x)
               ? fast
               : EachLane(x, [](T lane) { return std::sin(lane); }, fast);
  }
  static HWY_INLINE V cosine(V x) {
    return IsWithinReach(x) ? hn::Cos(Tag<T>(), x)
                            : EachLane(
                                  x, [](T lane) { return std::cos(lane); },
                                  hn::Cos(Tag<T>(), x));
  }

  static HWY_INLINE V hyperbolic_tangent(V x) {
    const V excess = ModestExpm1(hn::Abs(x + x));
    return hn::CopySign(excess / (excess + is(2)), x);
  }

  // log(1 + t) is 2 atanh(t / (2 + t)), whose series converges fast for t <= 1.
  static HWY_INLINE V softplus(V x) {
    constexpr auto kSeries =
        Series<kIsDouble ? 16 : 7>([](int k) { return 2.0 / (2 * k + 1); });
    const V t = exponential(hn::Neg(hn::Abs(x)));
    const V inverse = is(1) / (is(2) + t);
    const V s = t * inverse;
    return hn::MulAdd(t, inverse * Polynomial(s * s, kSeries),
                      zero_if(x < is(0), x));
  }

  // The tail beyond z is exp(-z^2 / 2) P(u) / (z + 4), with u = (z - 4) / (z +
  // 4). P was fitted to erfc for u from -1 to 0.85, past which the tail
  // underflows.
  static HWY_INLINE V normal_cdf(V x) {
    constexpr std::array kForFloat = {
        -1.9998847405633783e-05, -0.0001728542275657174, 0.00016728792638838653,
        0.0015901538839948471,   -0.003501578624114301,  -0.0075270448334419215,
        0.06040229736297701,     -0.18652366571329573,   0.38713688127319107,
        -0.6078965694636101,     0.7552851378666918};
    constexpr std::array kForDouble = {
        6.521737942650822e-11,   -5.270550115518301e-10,
        -2.5674670297002097e-09, 1.2421192252557587e-09,
        1.928849610050604e-08,   1.424557452253302e-08,
        -8.462349969612795e-08,  -1.5570928313498264e-07,
        2.709860198055419e-07,   1.0218828144944875e-06,
        -6.292026564479741e-07,  -5.920250713342284e-06,
        7.164803433439177e-07,   3.514469124186844e-05,
        -1.908214109097103e-06,  -0.0002310949333212818,
        0.00013334430584977539,  0.0016308184570973713,
        -0.0034796923668286715,  -0.007540188966680118,
        0.06039657489091157,     -0.186521857959659,
        0.387137400742215,       -0.6078966419718921,
        0.7552851304157515};
    const V z = Clamped(hn::Abs(x), 0, 49);
    const V inverse = is(1) / (z + is(4));
    const V u = (z - is(4)) * inverse;
    const V fit =
        kIsDouble ? Polynomial(u, kForDouble) : Polynomial(u, kForFloat);
    const V tail = exponential(z * z * is(-0.5)) * (fit * inverse);
    return pick(x < is(0), tail, is(1) - tail);
  }

 private:
  // Beyond this, exp(x) overflows and exp(-x) is 0.
  static constexpr double kLimit = kIsDouble ? 750 : 110;
  // Beyond this, 1 is lost in exp(x) - 1, and exp(-x) is lost in 1 - exp(-x).
  static constexpr double kFlat = 40;
  // Highway's sine and cosine are accurate only up to this.
  static constexpr double kReach = 39000;

  // Unlike hn::Min and hn::Max, it keeps NaN on every target.
  static HWY_INLINE V Clamped(V x, double low, double high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
    // These instructions return their second operand if either is NaN.
    return hn::Min(is(high), hn::Max(is(low), x));
#else
    return pick(x > is(high), is(high), pick(x < is(low), is(low), x));
#endif
  }

  // The coefficients term(kCount - 1) down to term(0).
  template <size_t kCount, class Term>
  static constexpr std::array<double, kCount> Series(const Term& term) {
    std::array<double, kCount> coefficients{};
    for (size_t k = 0; k < kCount; ++k)
      coefficients[kCount - 1 - k] = term(static_cast<int>(k));
    return coefficients;
  }

  template <size_t kCount>
  static HWY_INLINE V
  Polynomial(V x, const std::array<double, kCount>& highest_first) {
    V sum = is(highest_first[0]);
    _Pragma("GCC unroll 32") for (size_t k = 1; k < kCount; ++k) {
      sum = hn::MulAdd(sum, x, is(highest_first[k]));
    }
    return sum;
  }

  // Splits x into twos * ln 2 + r, with |r| <= ln 2 / 2, and returns exp(r)
  // - 1.
  static HWY_INLINE V ReducedExpm1(V x, V& twos) {
    // The first part of ln 2 has so few bits that its product is exact.
    constexpr double kHigh = 0.693145751953125;
    constexpr double kLow = 1.42860682030941723212e-6;
    constexpr auto kTaylor = Series<kIsDouble ? 12 : 6>([](int k) {
      double inverse_factorial = 1;
      for (int i = 2; i <= k + 2; ++i) inverse_factorial /= i;
      return inverse_factorial;
    });
    twos = hn::Round(x * is(std::numbers::log2e));
    const V r =
        hn::NegMulAdd(twos, is(kLow), hn::NegMulAdd(twos, is(kHigh), x));
    return hn::MulAdd(r * r, Polynomial(r, kTaylor), r);
  }

  static HWY_INLINE V ModestExpm1(V x) {
    V twos;
    const V excess = ReducedExpm1(Clamped(x, -kFlat, kFlat), twos);
    const V scale = TimesPowerOfTwo(is(1), twos);
    return hn::MulAdd(scale, excess, scale - is(1));
  }

  static HWY_INLINE V TimesPowerOfTwo(V x, V twos) {
#if HWY_TARGET <= HWY_AVX3
    return hn::MulByFloorPow2(x, twos);
#else
    // Two factors, since the result may be finite where 2^twos is not. Adding
    // kShift leaves an integer in the low bits.
    constexpr int kBits = hwy::MantissaBits<T>();
    constexpr double kShift = 1.5 * (int64_t{1} << kBits);
    const hn::RebindToSigned<Tag<T>> d;
    const auto whole =
        hn::BitCast(d, twos + is(kShift)) - hn::BitCast(d, is(kShift));
    const auto half = hn::ShiftRight<1>(whole);
    const auto one = hn::BitCast(d, is(1));
    return x * hn::BitCast(Tag<T>(), one + hn::ShiftLeft<kBits>(half)) *
           hn::BitCast(Tag<T>(), one + hn::ShiftLeft<kBits>(whole - half));
#endif
  }

  static HWY_INLINE bool IsWithinReach(V x) {
    return hn::AllTrue(Tag<T>(), hn::Abs(x) <= is(kReach));
  }

  // Lanes within reach keep `fast`, so that no lane depends on its neighbours.
  template <class Function>
  static HWY_NOINLINE V EachLane(V x, const Function& exact, V fast) {
    T lanes[kLanes<T>];
    hn::StoreU(x, Tag<T>(), lanes);
    for (T& lane : lanes) lane = exact(lane);
    return pick(hn::Abs(x) <= is(kReach), fast, hn::LoadU(Tag<T>(), lanes));
  }
};
// NOLINTEND(readability-identifier-naming)

}  // namespace edgefold::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
