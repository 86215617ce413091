// The CUDA runtime: devices, streams, events and capture.

#include <cuda_runtime.h>

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/cuda/emulator/control.h"

// NOLINTBEGIN(readability-identifier-naming): CUDA's names.
struct CUstream_st {
  int device = 0;
  int64_t finished = 0;
  std::deque<std::function<void()>> pending;
  std::optional<std::vector<std::function<void()>>> captured;
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  int64_t position = 0;
};
// NOLINTEND(readability-identifier-naming)

namespace edgefold::emulator {
namespace {

using Lock = std::scoped_lock<std::recursive_mutex>;

struct Runtime {
  Runtime() {
    for (int device = 0; device < kDevices; ++device) {
      streams.emplace_back().device = device;
    }
  }

  std::recursive_mutex mutex;
  std::deque<CUstream_st> streams;  // First each device's default one.
  std::map<uintptr_t, cudaStream_t> numbered;
  int captures = 0;
};

// Never destroyed: arrays may be freed at exit.
Runtime& State() {
  static auto* const runtime = new Runtime();
  return *runtime;
}

// The driver knows only a thread's context. If there is none, the runtime goes
// by the last device that was set.
thread_local int current_device = 0;
thread_local bool has_context = false;

int GetContext(void** context) {
  *context = has_context ? &counters.has_context[current_device] : nullptr;
  return 0;
}

int SetContext(void* context) {
  has_context = context != nullptr;
  if (has_context)
    current_device = static_cast<int>(static_cast<bool*>(context) -
                                      counters.has_context.data());
  return 0;
}

CUstream_st& Resolve(cudaStream_t stream) {
  // 1 is cudaStreamLegacy, and 2 cudaStreamPerThread.
  const auto handle = reinterpret_cast<uintptr_t>(stream);
  if (handle <= 2) return State().streams[current_device];
  // Python's tests cannot create a stream, so each small number names one.
  constexpr uintptr_t kMostNumbered = 64;
  if (handle <= kMostNumbered) {
    cudaStream_t& numbered = State().numbered[handle];
    stream = numbered = numbered != nullptr ? numbered : CreateStream();
  }
  if (stream->device != current_device) {
    Fault("a stream is used while another device is current");
  }
  return *stream;
}

int64_t End(const CUstream_st& stream) {
  return stream.finished + std::ssize(stream.pending);
}

void RunUntil(CUstream_st& stream, int64_t position) {
  if (stream.finished >= position) return;
  const Access access(stream.device);
  while (stream.finished < position) {
    const std::function<void()> work = std::move(stream.pending.front());
    stream.pending.pop_front();
    ++stream.finished;
    work();
  }
}

void Wait(CUstream_st& stream) {
  if (stream.captured) Fault("waiting for a stream that is being captured");
  ++counters.waits;
  RunUntil(stream, End(stream));
}

void WaitForDevice() {
  for (CUstream_st& stream : State().streams) {
    if (stream.device == current_device) Wait(stream);
  }
}

void CheckOnCurrentDevice(const void* address) {
  if (DeviceOfAddress(address) != current_device) {
    Fault("memory is not on the current device");
  }
}

}  // namespace

void Enqueue(cudaStream_t stream, std::function<void()> work) {
  const Lock lock(State().mutex);
  CUstream_st& own = Resolve(stream);
  if (own.captured) {
    own.captured->push_back(std::move(work));
  } else {
    own.pending.push_back(std::move(work));
  }
}

cudaStream_t CreateStream() {
  const Lock lock(State().mutex);
  CUstream_st& stream = State().streams.emplace_back();
  stream.device = current_device;
  return &stream;
}

std::function<void()> Capture(cudaStream_t stream,
                              const std::function<void()>& body) {
  const Lock lock(State().mutex);
  auto& recording = stream->captured.emplace();
  ++State().captures;
  body();
  --State().captures;
  auto replay = [stream, recorded = std::move(recording)] {
    for (const std::function<void()>& work : recorded) Enqueue(stream, work);
  };
  stream->captured.reset();
  return replay;
}

}  // namespace edgefold::emulator

// NOLINTBEGIN(readability-identifier-naming, google-build-using-namespace)
using namespace edgefold::emulator;

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory"
                                            : "an emulated error";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return settings.has_driver ? cudaSuccess : cudaErrorInsufficientDriver;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return settings.has_driver ? cudaSuccess : cudaErrorInsufficientDriver;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return cudaErrorInvalidDevice;
  current_device = device;
  has_context = counters.has_context[device] = true;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(
    const char* name, void** function, unsigned /*version*/,
    unsigned long long /*flags*/,  // NOLINT(google-runtime-int)
    void* /*result*/) {
  const std::string_view wanted = name;
  *function = wanted == "cuCtxGetCurrent" ? reinterpret_cast<void*>(GetContext)
              : wanted == "cuCtxSetCurrent"
                  ? reinterpret_cast<void*>(SetContext)
                  : nullptr;
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const Lock lock(State().mutex);
  if (State().captures > 0) return cudaErrorStreamCaptureUnsupported;
  WaitForDevice();
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const Lock lock(State().mutex);
  if (State().captures > 0) Fault("cudaMalloc during a capture");
  ++counters.mallocs;
  *memory = AllocateOn(current_device, bytes);
  if (*memory == nullptr) return cudaErrorMemoryAllocation;
  const Access access(current_device);
  FillWithNan(*memory, bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const Lock lock(State().mutex);
  CheckOnCurrentDevice(memory);
  WaitForDevice();
  Release(memory);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t stream) {
  const Lock lock(State().mutex);
  if (!settings.has_pools) return cudaErrorNotSupported;
  ++counters.pool_allocations;
  *memory = AllocateOn(current_device, bytes);
  if (*memory == nullptr) return cudaErrorMemoryAllocation;
  Enqueue(stream, [block = *memory, bytes] { FillWithNan(block, bytes); });
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  const Lock lock(State().mutex);
  CheckOnCurrentDevice(memory);
  if (stream == nullptr && State().captures > 0)
    Fault("the legacy stream is used during a capture");
  // A captured graph keeps what was allocated in it, for the next replay.
  if (!Resolve(stream).captured) Enqueue(stream, [memory] { Release(memory); });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes,
                            cudaStream_t stream) {
  CheckOnCurrentDevice(memory);
  Enqueue(stream, [=] { std::memset(memory, value, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  for (const void* address : {static_cast<const void*>(to), from}) {
    if (kind == cudaMemcpyDeviceToDevice || DeviceOfAddress(address) >= 0) {
      CheckOnCurrentDevice(address);
    }
  }
  Enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Lock lock(State().mutex);
  Wait(Resolve(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  cudaStreamCaptureStatus* status) {
  const Lock lock(State().mutex);
  if (stream == nullptr && State().captures > 0)
    return cudaErrorStreamCaptureImplicit;
  *status = Resolve(stream).captured ? cudaStreamCaptureStatusActive
                                     : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st();
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Lock lock(State().mutex);
  CUstream_st& own = Resolve(stream);
  if (own.captured) Fault("events in a capture are not emulated");
  *event = {&own, End(own)};
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned /*flags*/) {
  const Lock lock(State().mutex);
  if (Resolve(stream).captured)
    Fault("a capture waits for an event outside it");
  if (event->stream == nullptr) return cudaSuccess;
  Enqueue(stream,
          [point = *event] { RunUntil(*point.stream, point.position); });
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming, google-build-using-namespace)
