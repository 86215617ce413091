// NVRTC has no standard library and none of the toolkit's headers, and a user's
// machine may have neither. This stands in for the parts that kernels use.

#ifndef EDGEFOLD_KERNELS_CUDA_NVRTC_PRELUDE_H_
#define EDGEFOLD_KERNELS_CUDA_NVRTC_PRELUDE_H_

using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;

namespace std {

using ::cos, ::erfc, ::exp, ::expm1, ::fabs, ::fma, ::isnan, ::ldexp, ::log,
    ::log1p, ::pow, ::sin, ::sqrt, ::tanh;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;

template <class T>
inline constexpr bool is_const_v = is_same_v<T, const T>;

template <bool kCondition, class Yes, class No>
struct conditional {
  using type = Yes;
};
template <class Yes, class No>
struct conditional<false, Yes, No> {
  using type = No;
};
template <bool kCondition, class Yes, class No>
using conditional_t = typename conditional<kCondition, Yes, No>::type;

template <class T>
struct numeric_limits {
  static T infinity() { return __int_as_float(0x7f800000); }
};

namespace numbers {
inline constexpr double sqrt2 = 1.4142135623730951;
}  // namespace numbers

}  // namespace std

struct __half {
  uint16_t bits;
};

inline __half __ushort_as_half(uint16_t bits) { return {bits}; }
inline uint16_t __half_as_ushort(__half value) { return value.bits; }
inline float __half2float(__half value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}
inline __half __float2half_rn(float value) {
  __half narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
  return narrow;
}

struct __nv_bfloat16 {
  uint16_t bits;
};

inline __nv_bfloat16 __ushort_as_bfloat16(uint16_t bits) { return {bits}; }
inline uint16_t __bfloat16_as_ushort(__nv_bfloat16 value) { return value.bits; }
inline float __bfloat162float(__nv_bfloat16 value) {
  return __uint_as_float(uint32_t{value.bits} << 16);
}
// To the nearest, and a tie to the even one.
inline __nv_bfloat16 __float2bfloat16_rn(float value) {
  if (isnan(value)) return {0x7fff};
  const uint32_t bits = __float_as_uint(value);
  return {static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

#endif  // EDGEFOLD_KERNELS_CUDA_NVRTC_PRELUDE_H_
