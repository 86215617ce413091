#ifndef EDGEFOLD_KERNELS_DTYPE_H_
#define EDGEFOLD_KERNELS_DTYPE_H_

#include <dlpack/dlpack.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace edgefold {

// An element type, in DLPack's terms.
struct DType {
  uint8_t code;  // A DLDataTypeCode.
  uint8_t bits;

  constexpr int64_t size() const { return bits / 8; }
  constexpr bool is_integer() const {
    return code == kDLInt || code == kDLUInt;
  }
  // Returns the name as NumPy spells it, such as "float32".
  std::string name() const;

  friend constexpr bool operator==(DType, DType) = default;
};

inline constexpr DType kFloat16{kDLFloat, 16};
inline constexpr DType kBFloat16{kDLBfloat, 16};
inline constexpr DType kFloat32{kDLFloat, 32};
inline constexpr DType kFloat64{kDLFloat, 64};
inline constexpr DType kInt32{kDLInt, 32};
inline constexpr DType kInt64{kDLInt, 64};

// The DType of a C++ type. kernels/eigen.h adds Eigen's half types.
template <class T>
struct DTypeOf {
  static_assert(std::is_arithmetic_v<T>, "no DType is known for this type");
  static constexpr DType kValue{std::is_floating_point_v<T> ? kDLFloat
                                : std::is_same_v<T, bool>   ? kDLBool
                                : std::is_signed_v<T>       ? kDLInt
                                                            : kDLUInt,
                                8 * sizeof(T)};
};

namespace internal {

// The inverse of DType::name, for the types that an Array can hold.
DType ParseDType(std::string_view name, std::string_view argument);

// Both throw a TypeError that names `argument` unless the type is a feature
// type: float16, bfloat16, float32 or float64.
void CheckFeatureType(DType dtype, std::string_view argument);
DType ParseFeatureType(std::string_view name, std::string_view argument);

// The narrowest feature type that holds every value of both.
constexpr DType Promote(DType a, DType b) {
  if (a == b) return a;
  return a == kFloat64 || b == kFloat64 ? kFloat64 : kFloat32;
}

// Returns the wide type of `dtype`: the one in which its arithmetic is done.
constexpr DType Widen(DType dtype) { return Promote(dtype, kFloat32); }

}  // namespace internal
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_DTYPE_H_
