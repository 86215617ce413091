#ifndef EDGEFOLD_KERNELS_CUDA_DEVICE_DROPOUT_H_
#define EDGEFOLD_KERNELS_CUDA_DEVICE_DROPOUT_H_

#include "kernels/attention/dropout.h"

namespace edgefold::internal::cuda {

// A dropout whose seed is read on the GPU, if that is where it is.
struct DeviceDropout {
#ifndef __CUDACC_RTC__
  // Without a seed, it drops nothing.
  DeviceDropout() : DeviceDropout(0, nullptr) {}
  DeviceDropout(double rate, const TensorView* given)
      : dropout(rate), drops(given != nullptr) {
    if (given == nullptr) return;
    if (DeviceOf(*given).is_cpu()) {
      dropout.Seed(SeedView(*given));
    } else {
      seed = SeedView(*given);
    }
  }
#endif

  EDGEFOLD_ANYWHERE Dropout Seeded() const {
    Dropout seeded = dropout;
    if (seed.is_set()) seeded.Seed(seed);
    return seeded;
  }

  Dropout dropout;
  SeedView seed;
  bool drops;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_DEVICE_DROPOUT_H_
