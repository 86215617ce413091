#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_PASS_KERNELS_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_PASS_KERNELS_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <vector>

#include "kernels/cuda/fold/generated/source.h"
#include "kernels/device.h"
#include "kernels/message/pass.h"

namespace edgefold::internal::cuda {

// A compiled kernel, with what its launch needs to know.
struct PassKernel {
  cudaKernel_t walk;
  cudaKernel_t merge;  // Null unless it walks rows and splits them.
  Bindings bindings;
  bool walks_rows;
  int64_t slots;  // Of its TeamLayout.
  int64_t state_bytes;
};

// The kernels that together run `pass` on the current GPU, which are made on
// first use and kept for good. Null if there is no NVRTC, or the pass is too
// large, or cannot be compiled or loaded. For a given pass the answer never
// changes, so neither do the bits.
const std::vector<PassKernel>* FindKernels(Device device, const Pass& pass,
                                           const PassArguments& arguments);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_PASS_KERNELS_H_
