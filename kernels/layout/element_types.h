// From a run-time DType to a C++ type, and conversion of single elements.

#ifndef EDGEFOLD_KERNELS_LAYOUT_ELEMENT_TYPES_H_
#define EDGEFOLD_KERNELS_LAYOUT_ELEMENT_TYPES_H_

#include <hwy/base.h>

#include <type_traits>

#include "kernels/dtype.h"

namespace edgefold::internal {

// The wide type of T: the one in which its arithmetic is done.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class To, class From>
HWY_INLINE To Convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else {
    return hwy::ConvertScalarTo<To>(hwy::ConvertScalarTo<Wide<From>>(value));
  }
}

// Calls visit.operator()<T>(). Throws unless `dtype` is a feature type.
template <class Visitor>
decltype(auto) VisitFeatureType(DType dtype, const Visitor& visit) {
  if (dtype == kFloat32) return visit.template operator()<float>();
  if (dtype == kFloat64) return visit.template operator()<double>();
  if (dtype == kFloat16) return visit.template operator()<hwy::float16_t>();
  if (dtype != kBFloat16) CheckFeatureType(dtype, "an array");
  return visit.template operator()<hwy::bfloat16_t>();
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAYOUT_ELEMENT_TYPES_H_
