// The elementwise functions of an expression. Each is one entry of the table
// below, which has its value and its derivatives for every device.

#ifndef EDGEFOLD_KERNELS_MESSAGE_ELEMENTWISE_H_
#define EDGEFOLD_KERNELS_MESSAGE_ELEMENTWISE_H_

#include <cstdint>
#include <string_view>

// Each entry is F(name, number of operands, value, derivatives...).
//
// The value is arithmetic on the operands x, y and z. It is compiled once for
// SIMD vectors (cpu/simd/math-inl.h) and once for the numbers of a GPU's thread
// (cuda/fold/math.h), which both define the functions in lower case. `is(c)` is
// the constant c, and a mask is 0 or 1.
//
// There is one derivative for each operand, along a direction g. It may also
// use the result r. It is arithmetic on Symbols (builder.h), so it builds more
// of the expression, and serves forward mode, reverse mode and every order.
//
// An absorbing product or quotient is 0 if a factor or the dividend is, even if
// the other operand is NaN or infinite. It stops what `where` did not choose.
// clang-format off
#define EDGEFOLD_ELEMENTWISE(F)                                                \
  F(Add, 2, x + y, g, g)                                                       \
  F(Sub, 2, x - y, g, -g)                                                      \
  F(Mul, 2, x * y, g * y, g * x)                                               \
  F(Div, 2, x / y, g / y, -(g * (r / y)))                                      \
  F(AbsorbingMul, 2, absorbing_product(x, y), g * y, g * x)                    \
  F(AbsorbingDiv, 2, zero_if(x == is(0), x / y), g / y, -(g * (r / y)))        \
  F(Neg, 1, x * is(-1), -g)                                                    \
  F(Abs, 1, magnitude(x), IfPositive(x, g, IfPositive(-x, -g, 0)))             \
  F(Sqrt, 1, square_root(x), g / (r + r))                                      \
  F(Pow, 2, power(x, y), g * (y * Pow(x, y - 1)), kZero)     \
  F(Exp, 1, exponential(x), g * r)                                             \
  F(Expm1, 1, exponential_minus_one(x), g * Exp(x))                            \
  F(Log, 1, logarithm(x), g / x)                                               \
  F(Sin, 1, sine(x), g * Cos(x))                                               \
  F(Cos, 1, cosine(x), -(g * Sin(x)))                                          \
  F(Tanh, 1, hyperbolic_tangent(x), g * (1 - r * r))                           \
  F(Sigmoid, 1, is(1) / (is(1) + exponential(is(0) - x)), g * Logistic(r))     \
  F(Logistic, 1, x * (is(1) - x), g * (1 - (x + x)))                           \
  F(Softplus, 1, softplus(x), g * Sigmoid(x))                                  \
  F(NormalCdf, 1, normal_cdf(x), g * (Exp(x * x * -0.5) * 0.3989422804014327)) \
  F(Relu, 1, zero_if(x <= is(0), x), IfPositive(x, g, 0))                      \
  F(LeakyRelu, 2, pick(x > is(0), x, x * y), Leak(x, g, y), kZero)             \
  F(Leak, 3, pick(x > is(0), y, y * z), kZero, Leak(x, g, z), kZero)           \
  F(Maximum, 2, pick(y == y, pick(x < y, y, x), y),                            \
    Where(Less(x, y), 0, Where(Equal(x, y), g * 0.5, g)),                      \
    Where(Less(y, x), 0, Where(Equal(x, y), g * 0.5, g)))                      \
  F(Minimum, 2, pick(y == y, pick(y < x, y, x), y),                            \
    Where(Less(y, x), 0, Where(Equal(x, y), g * 0.5, g)),                      \
    Where(Less(x, y), 0, Where(Equal(x, y), g * 0.5, g)))                      \
  F(Less, 2, pick(x < y, is(1), is(0)), kZero, kZero)                          \
  F(LessEqual, 2, pick(x <= y, is(1), is(0)), kZero, kZero)                    \
  F(Equal, 2, pick(x == y, is(1), is(0)), kZero, kZero)                        \
  F(Where, 3, pick(x == is(0), z, y), kZero, Where(x, g, 0), Where(x, 0, g))   \
  F(IfPositive, 3, pick(x > is(0), y, z),                                      \
    kZero, IfPositive(x, g, 0), IfPositive(x, 0, g))
// clang-format on

namespace edgefold::internal {

enum class Elementwise : uint8_t {
#define EDGEFOLD_ENUMERATOR(name, ...) k##name,
  EDGEFOLD_ELEMENTWISE(EDGEFOLD_ENUMERATOR)
#undef EDGEFOLD_ENUMERATOR
};

// These names are part of an expression's text, so they must not change.
constexpr std::string_view NameOf(Elementwise function) {
  constexpr std::string_view kNames[] = {
#define EDGEFOLD_NAME(name, ...) #name,
      EDGEFOLD_ELEMENTWISE(EDGEFOLD_NAME)
#undef EDGEFOLD_NAME
  };
  return kNames[static_cast<int>(function)];
}

constexpr bool IsProduct(Elementwise function) {
  return function == Elementwise::kMul ||
         function == Elementwise::kAbsorbingMul;
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_ELEMENTWISE_H_
