// Chooses the SIMD targets. Include it before any Highway header.

#ifndef EDGEFOLD_KERNELS_RUNTIME_SIMD_TARGETS_H_
#define EDGEFOLD_KERNELS_RUNTIME_SIMD_TARGETS_H_

// AVX-512, AVX2, NEON and a baseline. Other targets would add to the build's
// time and not to the kernels' speed, and tiles need vectors of a fixed size.
#define HWY_DISABLED_TARGETS                                              \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON_WITHOUT_AES | HWY_EMU128 | \
     HWY_SCALAR))

#endif  // EDGEFOLD_KERNELS_RUNTIME_SIMD_TARGETS_H_
