// As much of CUDA as kernels/cuda uses, for a host compiler.

#ifndef EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUDA_RUNTIME_H_
#define EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUDA_RUNTIME_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numbers>
#include <source_location>
#include <type_traits>

#include "tests/cuda/emulator/faults.h"
#include "tests/cuda/emulator/memory.h"
#include "tests/cuda/emulator/threads.h"

// NOLINTBEGIN: these names and types are CUDA's.
#define CUDART_VERSION 13000
#define __host__
#define __device__
#ifdef __CUDACC_RTC__
#define __global__ __attribute__((visibility("default")))
#else
#define __global__
#endif
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
// Blocks run one after another.
#define __shared__ static

struct alignas(8) uint2 {
  uint32_t x, y;
};
struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
using dim3 = edgefold::emulator::Extent;
using edgefold::emulator::blockIdx;
using edgefold::emulator::gridDim;
using edgefold::emulator::threadIdx;

template <class T>
T __ldg(const T* from) {
  edgefold::emulator::CheckLoad(from, sizeof(T));
  return *from;
}

inline void __syncthreads(
    std::source_location site = std::source_location::current()) {
  edgefold::emulator::JoinBlock(site);
}

template <class T>
T ExchangeWithLane(unsigned mask, T value, int lane,
                   std::source_location site) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) >= 4 && sizeof(T) <= 8);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = edgefold::emulator::JoinWarp(mask, bits, lane, site);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32,
              std::source_location site = std::source_location::current()) {
  if (width < 1 || width > 32 || (width & (width - 1)) != 0) {
    edgefold::emulator::Fault(
        "a shuffle's width is not a power of two up to 32");
  }
  const int first = static_cast<int>(threadIdx.x % 32) & -width;
  return ExchangeWithLane(mask, value, first + (lane & (width - 1)), site);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int step,
                  std::source_location site = std::source_location::current()) {
  return ExchangeWithLane(mask, value, (threadIdx.x ^ step) % 32, site);
}

inline unsigned __ballot_sync(
    unsigned mask, int vote,
    std::source_location site = std::source_location::current()) {
  return edgefold::emulator::JoinWarp(mask, vote != 0,
                                      edgefold::emulator::kBallot, site);
}

inline void __syncwarp(
    std::source_location site = std::source_location::current()) {
  __ballot_sync(0xffffffff, 0, site);
}

inline double __dmul_rn(double a, double b) { return a * b; }
inline double sinpi(double x) {
  const double whole = std::rint(x);
  return std::sin((x - whole) * std::numbers::pi) *
         (std::fmod(whole, 2) == 0 ? 1 : -1);
}
inline double cospi(double x) {
  return sinpi(0.5 - std::fabs(std::remainder(x, 2)));
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
// As a GPU computes it, so with the same loss of precision. glibc has the name.
#define __expf(x) std::exp2f((x) * 1.442695041f)

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorStubLibrary = 34,
  cudaErrorInsufficientDriver = 35,
  cudaErrorInvalidDevice = 101,
  cudaErrorInvalidKernelImage = 200,
  cudaErrorNotSupported = 801,
  cudaErrorStreamCaptureUnsupported = 900,
  cudaErrorStreamCaptureInvalidated = 901,
  cudaErrorStreamCaptureImplicit = 906,
};
enum cudaMemcpyKind { cudaMemcpyDeviceToDevice = 3, cudaMemcpyDefault = 4 };
enum cudaStreamCaptureStatus {
  cudaStreamCaptureStatusNone = 0,
  cudaStreamCaptureStatusActive = 1,
};
enum cudaStreamCaptureMode { cudaStreamCaptureModeRelaxed = 2 };
enum cudaDeviceAttr {
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
};
enum cudaDataType { CUDA_R_32F = 0, CUDA_R_64F = 1 };
inline constexpr unsigned cudaEventDisableTiming = 2;
inline constexpr unsigned cudaEnableDefault = 0;

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
using cudaLibrary_t = struct CUlib_st*;
using cudaKernel_t = struct CUkern_st*;

struct cudaFuncAttributes {};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned version,
                                             unsigned long long flags,
                                             void* result);
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute,
                                          int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 0;
  return cudaSuccess;
}
cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, void*,
                                void**, unsigned, void*, void**, unsigned);
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library,
                                 const char* name);
inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void*) {
  return cudaSuccess;
}
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t stream);
cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes,
                            cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  cudaStreamCaptureStatus* status);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventDestroy(cudaEvent_t event);
inline cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) {
  return cudaSuccess;
}

namespace edgefold::emulator {

// Puts work on a stream of the current device. It runs only when something
// waits for it, so that a missing wait gives a wrong result.
void Enqueue(cudaStream_t stream, std::function<void()> work);

}  // namespace edgefold::emulator

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config,
                               void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...));
  edgefold::emulator::CheckLaunch(config->gridDim, config->blockDim,
                                  (size_t{0} + ... + sizeof(Parameters)),
                                  config->dynamicSmemBytes);
  edgefold::emulator::Enqueue(
      config->stream,
      [grid = config->gridDim, block = config->blockDim,
       thread = std::function<void()>([kernel, arguments...] {
         kernel(arguments...);
       })] { edgefold::emulator::RunGrid(grid, block, thread); });
  return cudaSuccess;
}

namespace edgefold::internal::cuda {
struct FoldCall;
}
// The parameter of every generated kernel.
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config,
                               cudaKernel_t kernel,
                               edgefold::internal::cuda::FoldCall& call);
// NOLINTEND

#endif  // EDGEFOLD_TESTS_CUDA_EMULATOR_INCLUDE_CUDA_RUNTIME_H_
