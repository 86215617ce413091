// Keeps compiled kernels from one process to the next. An entry holds its whole
// key and a digest of its binary, so one that is damaged, or that belongs to
// another key, is only a miss. Nothing here throws for a bad file or folder.

#ifndef EDGEFOLD_KERNELS_CUDA_NVRTC_DISK_CACHE_H_
#define EDGEFOLD_KERNELS_CUDA_NVRTC_DISK_CACHE_H_

#include <optional>
#include <string>

namespace edgefold::internal::cuda {

std::optional<std::string> ReadCached(const std::string& key);
void WriteCached(const std::string& key, const std::string& binary);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_NVRTC_DISK_CACHE_H_
