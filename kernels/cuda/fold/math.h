// The functions in which kernels/message/elementwise.h writes its values, for
// the numbers of one thread.

#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_MATH_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_MATH_H_

#include <cuda_runtime.h>

#include <cmath>
#include <numbers>

namespace edgefold::internal::cuda {

#ifndef __CUDACC_RTC__
struct SineAndCosine {
  double sine;
  double cosine;
};

// CUDA's sin and cos keep a table in local memory for large arguments, and no
// built-in kernel may use any. This finds x / pi modulo 2 in registers, from
// the parts of 1 / pi, whose products with x are each exact as two numbers.
__device__ __forceinline__ SineAndCosine SineAndCosineOf(double x) {
  constexpr double kInversePi[] = {
      0x1.45f306dc9c883p-2,    -0x1.6b01ec5417056p-56,  -0x1.6447e493ad4cep-110,
      0x1.e21c820ff28b2p-164,  -0x1.508510ea79237p-219, 0x1.b8e909374b802p-275,
      -0x1.b6d115f62e6dep-329, -0x1.80f10a71a76b3p-384, 0x1.cfba208d7d4bbp-439,
      -0x1.2edec598e3f65p-495, -0x1.741037d8cdc54p-550, 0x1.cc1a99cfa4e42p-604,
      0x1.7e2ef7e4a0ec8p-659,  -0x1.da00087e99fc0p-719, -0x1.0d0ee74a5f593p-773,
      0x1.f6d367ecf27cbp-829,  0x1.36e9e8c7ecd3dp-886,  -0x1.00ae9456c229cp-940,
      -0x1.41a0e84c2f8c6p-997, -0x0.000000010eb5bp-1022};
  double turns = 0;
  double error = 0;
  const auto add = [&](double term) {
    term -= 2 * std::rint(term / 2);
    const double sum = turns + term;
    const double part = sum - turns;
    error += (turns - (sum - part)) + (term - part);
    turns = sum;
  };
#pragma unroll
  for (const double part : kInversePi) {
    const double product = __dmul_rn(x, part);
    add(product);
    add(std::fma(x, part, -product));
    if (std::fabs(product) < 0x1p-60 * std::fmin(std::fabs(x), 1.0)) break;
  }
  const double sine = sinpi(turns);
  const double cosine = cospi(turns);
  error *= std::numbers::pi;
  return {x == 0 ? x : sine + error * cosine, cosine - error * sine};
}
#endif

// NOLINTBEGIN(readability-identifier-naming)
template <class T>
struct Math {
#define EDGEFOLD_DEVICE static __device__ __forceinline__
  EDGEFOLD_DEVICE T is(double number) { return static_cast<T>(number); }
  EDGEFOLD_DEVICE T pick(bool mask, T yes, T no) { return mask ? yes : no; }
  EDGEFOLD_DEVICE T zero_if(bool mask, T x) { return mask ? 0 : x; }
  EDGEFOLD_DEVICE T absorbing_product(T x, T y) {
    return x == 0 || y == 0 ? 0 : x * y;
  }
  EDGEFOLD_DEVICE T magnitude(T x) { return std::fabs(x); }
  EDGEFOLD_DEVICE T square_root(T x) { return std::sqrt(x); }
  EDGEFOLD_DEVICE T exponential(T x) { return std::exp(x); }
  EDGEFOLD_DEVICE T exponential_minus_one(T x) { return std::expm1(x); }
  EDGEFOLD_DEVICE T logarithm(T x) { return std::log(x); }
  EDGEFOLD_DEVICE T power(T x, T y) { return std::pow(x, y); }
#ifdef __CUDACC_RTC__
  EDGEFOLD_DEVICE T sine(T x) { return std::sin(x); }
  EDGEFOLD_DEVICE T cosine(T x) { return std::cos(x); }
#else
  EDGEFOLD_DEVICE T sine(T x) { return is(SineAndCosineOf(x).sine); }
  EDGEFOLD_DEVICE T cosine(T x) { return is(SineAndCosineOf(x).cosine); }
#endif
  EDGEFOLD_DEVICE T hyperbolic_tangent(T x) { return std::tanh(x); }
  EDGEFOLD_DEVICE T softplus(T x) {
    return zero_if(x < 0, x) + std::log1p(std::exp(-std::fabs(x)));
  }
  EDGEFOLD_DEVICE T normal_cdf(T x) {
    return std::erfc(x * is(-std::numbers::sqrt2 / 2)) / 2;
  }
#undef EDGEFOLD_DEVICE
};
// NOLINTEND(readability-identifier-naming)

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_MATH_H_
