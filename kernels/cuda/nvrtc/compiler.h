// NVRTC, which is loaded on first use. The emulator has its own of these.

#ifndef EDGEFOLD_KERNELS_CUDA_NVRTC_COMPILER_H_
#define EDGEFOLD_KERNELS_CUDA_NVRTC_COMPILER_H_

#include <stdexcept>
#include <string>
#include <vector>

namespace edgefold::internal::cuda {

class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// GpuRuntime describes it.
void SetLibraryFolders(std::vector<std::string> folders);

// The other two may be called only if this is true.
bool HasCompiler();

// All but the source that decides what Compile gives. An `architecture` is such
// as 90, for sm_90.
std::string CompilerIdentity(int architecture);

struct Compiled {
  std::string binary;
  std::string log;  // With each kernel's registers and spills.
};

// The source may include the headers that BUILD lists as `device_headers`.
Compiled Compile(const std::string& source, int architecture);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_NVRTC_COMPILER_H_
