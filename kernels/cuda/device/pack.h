// Loads and stores of up to 16 bytes for each lane, and conversion of types.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_PACK_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_PACK_H_

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/cuda/device/block.h"
#include "kernels/cuda/device/views.h"

namespace edgefold::internal::cuda {

// The type in which arithmetic on T is done.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T, int kSize>
struct Pack {
  __device__ __forceinline__ T& operator[](int i) { return values[i]; }
  __device__ __forceinline__ T operator[](int i) const { return values[i]; }

  T values[kSize];
};

// The widest integer that one instruction moves and that fits in a P.
template <class P>
using WordOf = std::conditional_t<
    sizeof(P) >= 16, uint4,
    std::conditional_t<sizeof(P) == 8, uint2,
                       std::conditional_t<sizeof(P) == 4, uint32_t, uint16_t>>>;

// Loads through the read-only cache. `from` must be aligned to WordOf<P>.
template <class P>
__device__ __forceinline__ P LoadPack(const void* from) {
  using Word = WordOf<P>;
  constexpr int kWords = sizeof(P) / sizeof(Word);
  Word words[kWords];
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    words[i] = __ldg(static_cast<const Word*>(from) + i);
  }
  P pack;
  memcpy(&pack, words, sizeof(P));
  return pack;
}

template <class P>
__device__ __forceinline__ void StorePack(void* to, const P& pack) {
  using Word = WordOf<P>;
  constexpr int kWords = sizeof(P) / sizeof(Word);
  Word words[kWords];
  memcpy(words, &pack, sizeof(P));
#pragma unroll
  for (int i = 0; i < kWords; ++i) static_cast<Word*>(to)[i] = words[i];
}

template <class T>
__device__ __forceinline__ float FromBits(uint16_t bits) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half2float(__ushort_as_half(bits));
  } else {
    return __bfloat162float(__ushort_as_bfloat16(bits));
  }
}

// One lane's pack of a row: kSize elements of type T. Raw keeps them as they
// were loaded, so that several loads can be issued before any is waited for.
template <class T, int kLength>
struct Vector {
  static constexpr int kSize = kLength;
  static constexpr bool kIsHalf = sizeof(T) == 2;
  static_assert(!kIsHalf || kSize % 2 == 0, "halves are read in pairs");

  using Element = T;
  using Real = Wide<T>;
  using Values = Pack<Real, kSize>;
  using Raw =
      std::conditional_t<kIsHalf, Pack<uint32_t, (kSize + 1) / 2>, Values>;

  static __device__ __forceinline__ Raw Load(const T* from) {
    return LoadPack<Raw>(from);
  }

  static __device__ __forceinline__ Values Widen(const Raw& raw) {
    if constexpr (kIsHalf) {
      Values values;
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        values[i] =
            FromBits<T>(static_cast<uint16_t>(raw[i / 2] >> (i % 2 * 16)));
      }
      return values;
    } else {
      return raw;
    }
  }

  // `sum` plus the dot product.
  static __device__ __forceinline__ Real AddDot(Real sum, const Raw& a,
                                                const Raw& b) {
    const Values x = Widen(a);
    const Values y = Widen(b);
#pragma unroll
    for (int i = 0; i < kSize; ++i) sum = std::fma(x[i], y[i], sum);
    return sum;
  }
};

// A null table is the identity, which costs no load.
__device__ __forceinline__ int32_t IdAt(const int32_t* ids, int32_t position) {
  return ids == nullptr ? position : __ldg(ids + position);
}

// Moves `first`, a pointer into row 0, to the same column of `row`.
template <class T>
__device__ __forceinline__ T* InRow(T* first, int32_t row, int32_t row_bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(first) +
                              int64_t{row} * row_bytes);
}

// One element of any feature type.
template <class Real>
__device__ __forceinline__ Real LoadElement(const void* data, Element element,
                                            int64_t index) {
  if (element == Element::kFloat32) {
    return __ldg(static_cast<const float*>(data) + index);
  }
  if constexpr (std::is_same_v<Real, double>) {
    if (element == Element::kFloat64) {
      return __ldg(static_cast<const double*>(data) + index);
    }
  }
  const uint16_t bits = __ldg(static_cast<const uint16_t*>(data) + index);
  return element == Element::kFloat16 ? FromBits<__half>(bits)
                                      : FromBits<__nv_bfloat16>(bits);
}

template <class Real>
__device__ __forceinline__ Real LoadElement(const Term& term, int32_t row,
                                            int32_t column) {
  return LoadElement<Real>(InRow(term.data, row, term.row_bytes), term.element,
                           column);
}

// Rounds the values to the sink's type. `column` counts elements.
template <class Real, int kSize>
__device__ __forceinline__ void Store(const Sink& sink, int32_t row,
                                      int64_t column,
                                      const Pack<Real, kSize>& values) {
  void* const data = InRow(sink.data, row, sink.row_bytes);
  if constexpr (std::is_same_v<Real, double>) {
    static_assert(kSize == 1, "doubles are not packed");
    if (sink.element == Element::kFloat64) {
      static_cast<double*>(data)[column] = values[0];
    } else {
      Store(sink, row, column, Pack<float, 1>{{static_cast<float>(values[0])}});
    }
  } else if (sink.element == Element::kFloat32) {
    StorePack(static_cast<float*>(data) + column, values);
  } else {
    Pack<uint16_t, kSize> halves;
    const bool is_float16 = sink.element == Element::kFloat16;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      halves[i] = is_float16
                      ? __half_as_ushort(__float2half_rn(values[i]))
                      : __bfloat16_as_ushort(__float2bfloat16_rn(values[i]));
    }
    StorePack(static_cast<uint16_t*>(data) + column, halves);
  }
}

template <class Real>
__device__ __forceinline__ void StoreOne(const Sink& sink, int32_t row,
                                         int64_t column, Real value) {
  Store(sink, row, column, Pack<Real, 1>{{value}});
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_PACK_H_
