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

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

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
  // The same array, which waits for the whole device before it lets its memory
  // go. An allocator orders only its own stream, so this is for memory that
  // another stream may use.
  Array (*waiting_on_release)(const Array&);
  // Calls `work` with a context whose memory is all cut from one allocation,
  // and must all be released before `work` returns. To learn how much that is,
  // `work` may be called once more, with a context that queues nothing.
  void (*with_one_allocation)(const Context&, Device,
                              const std::function<void(const Context&)>& work);
  // Copies between contiguous views, at least one of them on a GPU, and waits.
  void (*transfer)(const Context&, const TensorView& from,
                   const TensorView& to);
  // Copies between any layouts on one GPU. It converts between floating types,
  // and between int32 and int64.
  void (*copy)(const Context&, const TensorView& from, const TensorView& to);
  Array (*add)(const Context&, const TensorView& a, const TensorView& b);
  // Names folders in which NVRTC may be, beside those that the system searches.
  void (*set_library_folders)(std::vector<std::string> folders);
};

// Choices that never change a result, and that only timing on a GPU can settle.
// The benchmark turns each off in turn.
struct GpuVariants {
  std::atomic<bool> orders_rows = true;
  std::atomic<bool> merges_scratch = true;
};
inline GpuVariants gpu_variants;

// How often each route has been taken. Only tests and the benchmark read it.
struct GpuRoutes {
  std::atomic<int64_t> cusparse_calls = 0;
  std::atomic<int64_t> generated_passes = 0;
  std::atomic<int64_t> interpreted_passes = 0;
};
inline GpuRoutes gpu_routes;

inline bool HasGpuSupport() { return gpu_table<GpuRuntime> != nullptr; }

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_GPU_RUNTIME_H_
