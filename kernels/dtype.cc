#include "kernels/dtype.h"

#include <algorithm>
#include <array>

#include "kernels/errors.h"

namespace edgefold {

std::string DType::name() const {
  using internal::Concat;
  switch (code) {
    case kDLInt:
      return Concat("int", bits);
    case kDLUInt:
      return Concat("uint", bits);
    case kDLFloat:
      return Concat("float", bits);
    case kDLBfloat:
      return Concat("bfloat", bits);
    case kDLComplex:
      return Concat("complex", bits);
    case kDLBool:
      return bits == 8 ? "bool" : Concat("bool", bits);
    default:
      return Concat("DLPack type ", code, " of ", bits, " bits");
  }
}

namespace internal {
namespace {

constexpr std::array kFeatureTypes = {kFloat32, kFloat64, kBFloat16, kFloat16};

[[noreturn]] void RefuseType(std::string_view name, std::string_view argument) {
  Fail<TypeError>(
      argument, " must be float16, bfloat16, float32 or float64, but is ", name,
      "; convert it first, as with astype('float32') in NumPy or "
      "float() in PyTorch");
}

}  // namespace

DType ParseDType(std::string_view name, std::string_view argument) {
  constexpr DType kTypes[] = {
      kFloat16,     kBFloat16,        kFloat32,         kFloat64,
      {kDLInt, 8},  {kDLInt, 16},     kInt32,           kInt64,
      {kDLUInt, 8}, {kDLUInt, 16},    {kDLUInt, 32},    {kDLUInt, 64},
      {kDLBool, 8}, {kDLComplex, 64}, {kDLComplex, 128}};
  for (const DType dtype : kTypes) {
    if (dtype.name() == name) return dtype;
  }
  Fail<TypeError>(argument,
                  " must be bool, an integer, or a floating or complex ",
                  "type of up to 64 bits a part, but is ", name);
}

void CheckFeatureType(DType dtype, std::string_view argument) {
  if (std::ranges::find(kFeatureTypes, dtype) == kFeatureTypes.end()) {
    RefuseType(dtype.name(), argument);
  }
}

DType ParseFeatureType(std::string_view name, std::string_view argument) {
  for (const DType dtype : kFeatureTypes) {
    if (dtype.name() == name) return dtype;
  }
  RefuseType(name, argument);
}

}  // namespace internal
}  // namespace edgefold
