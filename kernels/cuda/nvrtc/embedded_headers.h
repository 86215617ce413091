#ifndef EDGEFOLD_KERNELS_CUDA_NVRTC_EMBEDDED_HEADERS_H_
#define EDGEFOLD_KERNELS_CUDA_NVRTC_EMBEDDED_HEADERS_H_

#include <span>

namespace edgefold::internal::cuda {

struct EmbeddedHeader {
  const char* path;
  const char* text;
};

// The build writes its definition, with embed_headers.sh.
std::span<const EmbeddedHeader> EmbeddedHeaders();

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_NVRTC_EMBEDDED_HEADERS_H_
