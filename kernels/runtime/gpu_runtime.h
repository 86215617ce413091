// The library reaches a GPU through three tables of functions, so that only
// kernels/cuda needs a CUDA toolkit: GpuRuntime here, GpuGraphs in topology/
// and DeviceKernels in launch/. Linking //kernels/cuda fills them in. For
// example:
//
//   Gpu<GpuRuntime>().copy(context, from, to);
//
// Every function takes checked arguments, and leaves the current device as it
// was. It queues its work on the context's stream, and waits for that work only
// where its comment says so.

#ifndef EDGEFOLD_KERNELS_RUNTIME_GPU_RUNTIME_H_
#define EDGEFOLD_KERNELS_RUNTIME_GPU_RUNTIME_H_

#include <cstdint>
#include <memory>
#include <stdexcept>

#include "kernels/array.h"

namespace edgefold::internal {

// Null unless kernels/cuda set it when the program or extension was loaded.
template <class Table>
inline const Table* gpu_table = nullptr;

template <class Table>
const Table& Gpu() {
  if (gpu_table<Table> == nullptr) {
    throw std::runtime_error(
        "this build of edgefold has no CUDA: build it where nvcc 12.8 or later "
        "is installed and, from C++, depend on //kernels/cuda");
  }
  return *gpu_table<Table>;
}

// Devices, streams, memory and dense arrays.
struct GpuRuntime {
  Device (*current_device)();
  // Waits for every GPU that the library has used.
  void (*synchronize)();
  // Makes later work on the stream `then` wait for the work so far on `first`.
  void (*order_streams)(Device, void* first, void* then);
  std::shared_ptr<void> (*allocate)(const Context&, Device, int64_t bytes);
  // Copies between contiguous views, at least one of them on a GPU, and waits.
  void (*transfer)(const Context&, const TensorView& from,
                   const TensorView& to);
  // Copies between any layouts on one GPU. It converts between floating types,
  // and between int32 and int64.
  void (*copy)(const Context&, const TensorView& from, const TensorView& to);
  Array (*add)(const Context&, const TensorView& a, const TensorView& b);
  // Counts the calls that have gone to cuSPARSE. Only tests use it.
  int64_t (*cusparse_calls)();
};

inline bool HasGpuSupport() { return gpu_table<GpuRuntime> != nullptr; }

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_GPU_RUNTIME_H_
