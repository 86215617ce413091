#include "kernels/cuda/fold/generated/pass_kernels.h"

#include <cstdio>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "kernels/cuda/nvrtc/compiler.h"
#include "kernels/cuda/nvrtc/load.h"
#include "kernels/runtime/fork_safe_mutex.h"

namespace edgefold::internal::cuda {
namespace {

using Kernels = std::optional<std::vector<PassKernel>>;

// Holds all that the sources depend on, and is far quicker to make than they
// are.
std::string KeyOf(Device device, const Pass& pass,
                  const PassArguments& arguments) {
  std::string key;
  const auto add = [&key](auto... parts) {
    const int64_t numbers[] = {static_cast<int64_t>(parts)...};
    key.append(reinterpret_cast<const char*>(numbers), sizeof(numbers));
  };
  const auto add_register = [&](const Register& reg) {
    add(reg.home, reg.index, reg.lookup, reg.offset, reg.stride, reg.steps[0],
        reg.steps[1], reg.steps[2]);
    if (reg.home != Register::Home::kArray) return;
    const ArraySpec& spec = arguments.specs[reg.index];
    add(spec.dtype.code, spec.dtype.bits, NumElements(spec.features));
  };
  add(device.index(), arguments.wide_type.bits, pass.row_lookup,
      pass.lookups.size(), pass.constants.size());
  for (const Lookup& lookup : pass.lookups) add(lookup.via, lookup.map);
  for (const double constant : pass.constants)
    key += Literal(constant).value_or("") + ";";
  for (const Instruction& step : pass.instructions) {
    add(step.code, step.extents[0], step.extents[1], step.extents[2],
        step.columns, step.function, step.reducer, step.absorbing, step.winners,
        step.in.size());
    for (const Register& in : step.in) add_register(in);
    add_register(step.out);
  }
  return key;
}

// Offsets within a row are 32-bit.
bool HasNarrowRows(const Pass& pass, const PassArguments& arguments) {
  constexpr int64_t kWidest = 1 << 24;
  for (const auto& arrays : {ArraysReadBy(pass), ArraysWrittenBy(pass)}) {
    for (const int array : arrays) {
      if (NumElements(arguments.specs[array].features) > kWidest) return false;
    }
  }
  return true;
}

Kernels Generate(Device device, const Pass& pass,
                 const PassArguments& arguments) {
  if (!HasNarrowRows(pass, arguments)) return std::nullopt;
  const Dataflow flow(pass, arguments.wide_type);
  const auto layouts = LayOutKernels(pass, flow);
  if (!layouts) return std::nullopt;
  std::vector<PassKernel> kernels;
  for (const KernelLayout& layout : *layouts) {
    std::optional<Source> source =
        WriteSource(pass, arguments.specs, flow, layout);
    if (!source) return std::nullopt;
    cudaLibrary_t library = LoadSource(device, source->text);
    kernels.push_back({KernelIn(library, kWalkName),
                       layout.walks_rows && layout.splits_rows
                           ? KernelIn(library, kMergeName)
                           : nullptr,
                       std::move(source->bindings), layout.walks_rows,
                       layout.tiles * flow.lanes, layout.state_bytes});
  }
  return kernels;
}

}  // namespace

const std::vector<PassKernel>* FindKernels(Device device, const Pass& pass,
                                           const PassArguments& arguments) {
  if (!HasCompiler()) return nullptr;
  // Never destroyed or emptied: a captured CUDA graph may launch any of them.
  static auto* const known = new std::unordered_map<std::string, Kernels>();
  std::string key = KeyOf(device, pass, arguments);
  std::unique_lock lock(ForkSafeMutex<PassKernel>());
  auto found = known->find(key);
  if (found == known->end()) {
    lock.unlock();
    Kernels kernels;
    try {
      kernels = Generate(device, pass, arguments);
    } catch (const CompileError& error) {
      std::fprintf(stderr,
                   "edgefold: a fold will run unfused, and slowly: %s\n",
                   error.what());
    }
    lock.lock();
    found = known->try_emplace(std::move(key), std::move(kernels)).first;
  }
  const Kernels& kernels = found->second;
  return kernels ? &*kernels : nullptr;
}

}  // namespace edgefold::internal::cuda
