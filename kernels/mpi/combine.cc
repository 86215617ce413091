#include "kernels/mpi/combine.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "kernels/errors.h"
#include "kernels/layout/element_types.h"

namespace edgefold::internal {
namespace {

// T is the stored type, and Sum is the type in which the terms are accumulated.
template <class T, class Sum>
void CombineWith(std::span<const std::byte* const> terms, int64_t count,
                 std::byte* out, const auto& merge, const auto& finish) {
  constexpr int64_t kBlock = 1024;
  Sum totals[kBlock];
  for (int64_t begin = 0; begin < count; begin += kBlock) {
    const int64_t length = std::min(kBlock, count - begin);
    const T* first = reinterpret_cast<const T*>(terms[0]) + begin;
    for (int64_t i = 0; i < length; ++i) totals[i] = Convert<Sum>(first[i]);
    for (const std::byte* term : terms.subspan(1)) {
      const T* values = reinterpret_cast<const T*>(term) + begin;
      for (int64_t i = 0; i < length; ++i) {
        totals[i] = merge(totals[i], Convert<Sum>(values[i]));
      }
    }
    T* results = reinterpret_cast<T*>(out) + begin;
    for (int64_t i = 0; i < length; ++i) {
      results[i] = Convert<T>(finish(totals[i]));
    }
  }
}

template <class T, class Sum>
void CombineAs(Reducer reducer, std::span<const std::byte* const> terms,
               int64_t count, double divisor, std::byte* out) {
  const auto keep = [](Sum total) { return total; };
  const auto add = [](Sum a, Sum b) {
    if constexpr (std::is_integral_v<Sum>) {
      using Wrapping = std::make_unsigned_t<Sum>;
      return static_cast<Sum>(static_cast<Wrapping>(a) +
                              static_cast<Wrapping>(b));
    } else {
      return a + b;
    }
  };
  const auto is_nan = [](Sum x) { return std::isnan(x); };
  if (reducer == Reducer::kMax) {
    const auto larger = [&](Sum a, Sum b) {
      return b > a || is_nan(b) ? b : a;
    };
    CombineWith<T, Sum>(terms, count, out, larger, keep);
  } else if (reducer == Reducer::kMin) {
    const auto lesser = [&](Sum a, Sum b) {
      return b < a || is_nan(b) ? b : a;
    };
    CombineWith<T, Sum>(terms, count, out, lesser, keep);
  } else if (reducer == Reducer::kSum) {
    CombineWith<T, Sum>(terms, count, out, add, keep);
  } else if constexpr (std::is_floating_point_v<Sum>) {
    const auto by = static_cast<Sum>(divisor);
    CombineWith<T, Sum>(terms, count, out, add,
                        [by](Sum sum) { return sum / by; });
  }
}

template <class Signed>
auto IntegerCombiner(DType dtype) {
  using Unsigned = std::make_unsigned_t<Signed>;
  return dtype.code == kDLInt ? &CombineAs<Signed, Signed>
                              : &CombineAs<Unsigned, Unsigned>;
}

auto CombinerOf(DType dtype) {
  if (dtype.code == kDLFloat || dtype.code == kDLBfloat) {
    return VisitFeatureType(dtype,
                            []<class T>() { return &CombineAs<T, Wide<T>>; });
  }
  if (dtype.bits == 8) return IntegerCombiner<int8_t>(dtype);
  if (dtype.bits == 16) return IntegerCombiner<int16_t>(dtype);
  if (dtype.bits == 32) return IntegerCombiner<int32_t>(dtype);
  return IntegerCombiner<int64_t>(dtype);
}

}  // namespace

void CheckCombinable(Reducer reducer, DType dtype) {
  ParseDType(dtype.name(), "x");
  const bool orders = reducer == Reducer::kMax || reducer == Reducer::kMin;
  if (!orders && reducer != Reducer::kSum && reducer != Reducer::kMean) {
    Fail("a reduction over ranks must be sum, mean, max or min");
  }
  if (orders && dtype.code == kDLComplex) {
    Fail<TypeError>("max and min need real numbers, but x is ", dtype.name(),
                    "; take its absolute value or its real part first");
  }
  if ((!orders && dtype.code == kDLBool) ||
      (reducer == Reducer::kMean && dtype.is_integer())) {
    Fail<TypeError>("the result would not fit in x's type, ", dtype.name(),
                    "; convert it first");
  }
}

RealParts::RealParts(DType whole)
    : dtype(whole), per_element(whole.code == kDLComplex ? 2 : 1) {
  if (per_element == 2) dtype = whole.bits == 64 ? kFloat32 : kFloat64;
}

void Combine(Reducer reducer, DType dtype,
             std::span<const std::byte* const> terms, int64_t count,
             double divisor, std::byte* out) {
  const RealParts parts(dtype);
  CombinerOf(parts.dtype)(reducer, terms, count * parts.per_element, divisor,
                          out);
}

}  // namespace edgefold::internal
