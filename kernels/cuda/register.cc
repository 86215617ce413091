// Fills in the three tables that kernels/runtime/gpu_runtime.h describes.

#include <functional>
#include <optional>
#include <type_traits>

#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/device/copy.h"
#include "kernels/cuda/device/memory.h"
#include "kernels/cuda/device/queue.h"
#include "kernels/cuda/device/scratch.h"
#include "kernels/cuda/fold/run_pass.h"
#include "kernels/cuda/graph/graphs.h"
#include "kernels/cuda/nvrtc/compiler.h"
#include "kernels/cuda/reduce/evaluate.h"
#include "kernels/launch/device_kernels.h"
#include "kernels/topology/gpu_graphs.h"

namespace edgefold::internal::cuda {
namespace {

// The device of the first argument that is on a GPU: a graph or an array.
template <class First, class... Rest>
Device FindGpu(const First& first, const Rest&... rest) {
  Device device;
  if constexpr (std::is_same_v<First, Topology>) {
    device = first.device();
  } else if constexpr (std::is_same_v<First, TensorView>) {
    device = DeviceOf(first);
  }
  if constexpr (sizeof...(rest) > 0) {
    if (device.is_cpu()) return FindGpu(rest...);
  }
  return device;
}

// Adapts a function that takes a Queue to a table's entry, which takes a
// Context.
template <auto kFunction, class Result, class... Arguments>
Result OnQueue(const Context& context, Arguments... arguments) {
  return kFunction(Queue(context, FindGpu(arguments...)), arguments...);
}

// Likewise for a function that returns nothing, and so needs only scratch
// memory.
template <auto kFunction, class... Arguments>
void WithScratch(const Context& context, Arguments... arguments) {
  const Device device = FindGpu(arguments...);
  const auto run = [&](const Context& own) {
    kFunction(Queue(own, device), arguments...);
  };
  WithOneAllocation(context, device, std::cref(run));
}

std::optional<GpuImage> BuildImageOn(const Context& context, Device device,
                                     const PerAxis<int64_t>& counts,
                                     const GpuEdges& edges) {
  return BuildImage(Queue(context, device), counts, edges);
}

void OrderStreams(Device device, void* first, void* then) {
  Queue(Context().WithStream(then), device)
      .Follow(static_cast<cudaStream_t>(first));
}

std::shared_ptr<void> Allocate(const Context& context, Device device,
                               int64_t bytes) {
  return Queue(context, device).Allocate(bytes);
}

void Transfer(const Context& context, const TensorView& from,
              const TensorView& to) {
  Queue(context, FindGpu(to, from)).Transfer(from, to);
}

constexpr GpuRuntime kRuntime = {.current_device = CurrentDevice,
                                 .synchronize = SynchronizeUsedDevices,
                                 .order_streams = OrderStreams,
                                 .allocate = Allocate,
                                 .waiting_on_release = WaitingOnRelease,
                                 .with_one_allocation = WithOneAllocation,
                                 .transfer = Transfer,
                                 .copy = OnQueue<Copy>,
                                 .add = OnQueue<Add>,
                                 .set_library_folders = SetLibraryFolders};

constexpr GpuGraphs kGraphs = {.build_image = BuildImageOn,
                               .write_ids_by_edge = OnQueue<WriteIdsByEdge>,
                               .write_degrees = OnQueue<WriteDegrees>};

constexpr DeviceKernels kKernels = {
    .evaluate = WithScratch<Evaluate>,
    .multiply_other_messages = WithScratch<MultiplyOtherMessages>,
    .run_pass = WithScratch<RunPass>,
    .softmax = WithScratch<Softmax>,
    .softmax_derivative = WithScratch<SoftmaxDerivative>,
    .attend = WithScratch<Attend>,
    .attend_backward = WithScratch<AttendBackward>};

// This calls nothing of CUDA's, so loading the library needs no driver.
[[maybe_unused]] const bool kIsRegistered = [] {
  gpu_table<GpuRuntime> = &kRuntime;
  gpu_table<GpuGraphs> = &kGraphs;
  gpu_table<DeviceKernels> = &kKernels;
  return true;
}();

}  // namespace
}  // namespace edgefold::internal::cuda
