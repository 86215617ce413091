#include "kernels/mpi/host_staging.h"

#include <algorithm>
#include <cstdint>

#include "kernels/layout/strided.h"

namespace edgefold::internal {
namespace {

bool IsPlain(const TensorView& view) {
  const int64_t alignment = std::min<int64_t>(view.dtype().size(), 8);
  return DeviceOf(view).is_cpu() && view.IsContiguous() &&
         reinterpret_cast<intptr_t>(view.data()) % alignment == 0;
}

void CopyBack(const Context& context, const Array& host,
              const TensorView& view) {
  if (view.size() == 0) return;
  const Device device = DeviceOf(view);
  if (device.is_cpu() || view.IsContiguous()) {
    return CopyFromHost(host, view, context);
  }
  CopyElements(context, CopyTo(host, device, context), view);
  // Reading an element waits for that copy, as a plain transfer would have.
  CopyToHost(Reinterpreted(view, view.dtype(), {}), context);
}

}  // namespace

const std::byte* HostStaging::Read(const TensorView& view) {
  if (IsPlain(view)) return view.data();
  return inputs_.emplace_back(CopyToHost(view, context_)).data();
}

std::byte* HostStaging::Write(const TensorView& view) {
  if (IsPlain(view)) return view.data();
  return outputs_.emplace_back(Array::Empty(view.shape(), view.dtype()), view)
      .first.data();
}

void HostStaging::Commit() {
  for (const auto& [copy, view] : outputs_) CopyBack(context_, copy, view);
  outputs_.clear();
}

}  // namespace edgefold::internal
