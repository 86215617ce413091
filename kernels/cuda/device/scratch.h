// Asking a framework for memory takes microseconds, and a call may need a dozen
// temporaries. So at the first request the whole call is rehearsed, to find the
// most that it holds at once, and that much is allocated. A call that needs no
// scratch memory is never rehearsed.

#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_SCRATCH_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_SCRATCH_H_

#include <functional>

#include "kernels/context.h"
#include "kernels/device.h"

namespace edgefold::internal::cuda {

// GpuRuntime describes it.
void WithOneAllocation(const Context& context, Device device,
                       const std::function<void(const Context&)>& work);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_SCRATCH_H_
