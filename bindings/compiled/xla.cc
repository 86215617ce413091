// The handlers by which XLA runs a CompiledCall. XLA's interface is all in its
// headers, so this links nothing.
//
// Exported programs store their calls, so every later release must accept this
// convention, which is version 1. A call has three attributes:
//
//   version  1, as an int64
//   name     the CompiledCall's name
//   sizes    its sizes, as int64s, with -1 for each that was symbolic
//
// Its operands are the CompiledCall's inputs, and then an empty array of shape
// (0, size) for each symbolic size, in order. A shape is on the host even when
// the values are on a GPU. An ordered call's operands and results each end with
// a token.

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <span>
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
using internal::Fail;

constexpr int64_t kVersion = 1;
constexpr int64_t kSymbolic = -1;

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
      Fail<TypeError>("arrays must hold floats or integers, but one ",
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

template <class T>
T Attribute(const ffi::Dictionary& attributes, std::string_view name) {
  const ffi::ErrorOr<T> value = attributes.get<T>(name);
  if (value.has_error())
    Fail("this program is damaged: a call of edgefold has no valid ", name);
  return *value;
}

void CheckVersion(int64_t version) {
  if (version == kVersion) return;
  Fail("this edgefold reads programs of format version ", kVersion,
       ", but this one has version ", version,
       version > kVersion ? "; upgrade edgefold" : "");
}

// Room for the sizes of the graph that a call reads, and of one that it makes.
using SizeBuffer = std::array<int64_t, 2 * GraphSizes::kLength>;

// Fills in the symbolic sizes, and takes their arrays off the end of `inputs`.
std::span<const int64_t> ResolveSizes(ffi::Span<const int64_t> stored,
                                      std::vector<TensorView>& inputs,
                                      SizeBuffer& sizes) {
  if (stored.size() != GraphSizes::kLength && stored.size() != sizes.size()) {
    Fail("this program is damaged: a call of edgefold has ", stored.size(),
         " sizes");
  }
  for (size_t i = stored.size(); i-- > 0;) {
    sizes[i] = stored[i];
    if (sizes[i] == kSymbolic && !inputs.empty()) {
      const Shape& shape = inputs.back().shape();
      if (shape.size() == 2 && shape[0] == 0) sizes[i] = shape[1];
      inputs.pop_back();
    }
    if (sizes[i] < 0) {
      Fail("this program is damaged: a call of edgefold has a size of ",
           sizes[i]);
    }
  }
  return {sizes.data(), stored.size()};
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

ffi::Error Run(const Context& context, Device device,
               const ffi::Dictionary& attributes, ffi::RemainingArgs arguments,
               ffi::RemainingRets results) {
  try {
    CheckVersion(Attribute<int64_t>(attributes, "version"));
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
    SizeBuffer buffer{};
    const std::span<const int64_t> sizes =
        ResolveSizes(Attribute<ffi::Span<const int64_t>>(attributes, "sizes"),
                     inputs, buffer);
    RunCompiledCall(context, {Attribute<std::string_view>(attributes, "name"),
                              sizes, inputs, outputs});
    return ffi::Error::Success();
  } catch (const std::invalid_argument& error) {
    return ffi::Error::InvalidArgument(error.what());
  } catch (const std::bad_alloc& error) {
    return {ffi::ErrorCode::kResourceExhausted, error.what()};
  } catch (const std::exception& error) {
    return ffi::Error::Internal(error.what());
  }
}

ffi::Error RunOnCpu(ffi::ThreadPool pool, ffi::Dictionary attributes,
                    ffi::RemainingArgs arguments, ffi::RemainingRets results) {
  const Context context(static_cast<int>(std::clamp<int64_t>(
                            pool.num_threads(), 1, GetNumThreads())),
                        [&pool](int count, const Context::Worker& worker) {
                          LaunchOn(pool, count, worker);
                        });
  return Run(context, Device(), attributes, arguments, results);
}

ffi::Error RunOnGpu(void* stream, int32_t device, ffi::ScratchAllocator scratch,
                    ffi::Dictionary attributes, ffi::RemainingArgs arguments,
                    ffi::RemainingRets results) {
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
             attributes, arguments, results);
}

XLA_FFI_DEFINE_HANDLER(kGpuHandler, RunOnGpu,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::PlatformStream<void*>>()
                           .Ctx<ffi::DeviceOrdinal>()
                           .Ctx<ffi::ScratchAllocator>()
                           .Attrs()
                           .RemainingArgs()
                           .RemainingRets());

XLA_FFI_DEFINE_HANDLER(kHandler, RunOnCpu,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::ThreadPool>()
                           .Attrs()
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
