// The handlers by which XLA runs a CompiledCall. XLA's interface is all in its
// headers, so this links nothing.

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "bindings/compiled/calls.h"
#include "bindings/module.h"
#include "kernels/errors.h"
#include "kernels/runtime/memory.h"
#include "xla/ffi/api/ffi.h"

namespace edgefold::bindings {
namespace {

namespace ffi = xla::ffi;

DType TypeOf(ffi::DataType type) {
  const auto bits = static_cast<uint8_t>(8 * ffi::ByteWidth(type));
  switch (type) {
    case ffi::F16:
    case ffi::F32:
    case ffi::F64:
      return {kDLFloat, bits};
    case ffi::BF16:
      return kBFloat16;
    case ffi::S8:
    case ffi::S16:
    case ffi::S32:
    case ffi::S64:
      return {kDLInt, bits};
    case ffi::U8:
    case ffi::U16:
    case ffi::U32:
    case ffi::U64:
      return {kDLUInt, bits};
    case ffi::C64:
    case ffi::C128:
      return {kDLComplex, bits};
    case ffi::PRED:
      return {kDLBool, bits};
    default:
      internal::Fail<TypeError>("arrays must hold floats or integers, but one ",
                                "has XLA's type ", static_cast<int>(type));
  }
}

TensorView ViewOf(const ffi::AnyBuffer& buffer, Device device) {
  const auto shape = buffer.dimensions();
  return TensorView(buffer.untyped_data(), TypeOf(buffer.element_type()),
                    Shape(shape.begin(), shape.end()))
      .On(device);
}

// A token holds nothing: it only keeps an ordered Function's calls in order.
void AddView(const ffi::AnyBuffer& buffer, Device device,
             std::vector<TensorView>& views) {
  if (buffer.element_type() != ffi::TOKEN)
    views.push_back(ViewOf(buffer, device));
}

// The caller may itself be on the pool, with every other thread of it waiting
// too. So it waits only for the helpers that started in time to be of use.
void LaunchOn(ffi::ThreadPool& pool, int count, const Context::Worker& worker) {
  struct Team {
    std::mutex mutex;
    std::condition_variable idle;
    int working = 0;
    bool closed = false;
  };
  const auto team = std::make_shared<Team>();
  try {
    for (int number = 1; number < count; ++number) {
      pool.Schedule([team, &worker, number] {
        std::unique_lock lock(team->mutex);
        if (team->closed) return;
        ++team->working;
        lock.unlock();
        worker(number);
        lock.lock();
        if (--team->working == 0) team->idle.notify_one();
      });
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // Those already scheduled must be waited for, and can do without the rest.
  }
  worker(0);
  std::unique_lock lock(team->mutex);
  team->closed = true;
  team->idle.wait(lock, [&] { return team->working == 0; });
}

ffi::Error Run(const Context& context, Device device, std::string_view name,
               ffi::Span<const int64_t> sizes, ffi::RemainingArgs arguments,
               ffi::RemainingRets results) {
  try {
    std::vector<TensorView> inputs;
    std::vector<TensorView> outputs;
    inputs.reserve(arguments.size());
    outputs.reserve(results.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      AddView(*arguments.get<ffi::AnyBuffer>(i), device, inputs);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      AddView(**results.get<ffi::AnyBuffer>(i), device, outputs);
    }
    for (const TensorView& output : outputs) {
      // XLA maps each large output afresh.
      if (device.is_cpu())
        internal::AdviseHugePages(output.data(),
                                  output.size() * output.dtype().size());
    }
    RunCompiledCall(context,
                    {name, {sizes.begin(), sizes.end()}, inputs, outputs});
    return ffi::Error::Success();
  } catch (const std::invalid_argument& error) {
    return ffi::Error::InvalidArgument(error.what());
  } catch (const std::bad_alloc& error) {
    return {ffi::ErrorCode::kResourceExhausted, error.what()};
  } catch (const std::exception& error) {
    return ffi::Error::Internal(error.what());
  }
}

ffi::Error RunOnCpu(ffi::ThreadPool pool, std::string_view name,
                    ffi::Span<const int64_t> sizes,
                    ffi::RemainingArgs arguments, ffi::RemainingRets results) {
  const Context context(static_cast<int>(std::clamp<int64_t>(
                            pool.num_threads(), 1, GetNumThreads())),
                        [&pool](int count, const Context::Worker& worker) {
                          LaunchOn(pool, count, worker);
                        });
  return Run(context, Device(), name, sizes, arguments, results);
}

ffi::Error RunOnGpu(void* stream, int32_t device, ffi::ScratchAllocator scratch,
                    std::string_view name, ffi::Span<const int64_t> sizes,
                    ffi::RemainingArgs arguments, ffi::RemainingRets results) {
  const auto allocate = [&scratch](int64_t bytes) {
    constexpr size_t kAlignment = 16;  // The most that XLA can be asked for.
    const std::optional<void*> memory = scratch.Allocate(bytes, kAlignment);
    if (!memory) {
      throw internal::OutOfMemory(internal::Concat(
          "XLA cannot allocate ", bytes, " bytes on the GPU: out of memory"));
    }
    // It frees them all when the call returns.
    return std::shared_ptr<void>(std::shared_ptr<void>(), *memory);
  };
  return Run(Context(1).WithStream(stream, allocate), Device::Cuda(device),
             name, sizes, arguments, results);
}

XLA_FFI_DEFINE_HANDLER(kGpuHandler, RunOnGpu,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::PlatformStream<void*>>()
                           .Ctx<ffi::DeviceOrdinal>()
                           .Ctx<ffi::ScratchAllocator>()
                           .Attr<std::string_view>("name")
                           .Attr<ffi::Span<const int64_t>>("sizes")
                           .RemainingArgs()
                           .RemainingRets());

XLA_FFI_DEFINE_HANDLER(kHandler, RunOnCpu,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::ThreadPool>()
                           .Attr<std::string_view>("name")
                           .Attr<ffi::Span<const int64_t>>("sizes")
                           .RemainingArgs()
                           .RemainingRets());

}  // namespace

void BindXla(pybind11::module_& module) {
  module.def("xla_handler", [] {
    return pybind11::capsule(reinterpret_cast<void*>(kHandler));
  });
  module.def("xla_gpu_handler", [] {
    return pybind11::capsule(reinterpret_cast<void*>(kGpuHandler));
  });
}

}  // namespace edgefold::bindings
