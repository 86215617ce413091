#ifndef EDGEFOLD_KERNELS_CUDA_NVRTC_DIGEST_H_
#define EDGEFOLD_KERNELS_CUDA_NVRTC_DIGEST_H_

#include <functional>
#include <string>
#include <string_view>

namespace edgefold::internal::cuda {

// A hash that shows accidental change. Another build may give a different one,
// which only costs a compilation.
inline std::string Digest(std::string_view bytes) {
  return std::to_string(std::hash<std::string_view>()(bytes));
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_NVRTC_DIGEST_H_
