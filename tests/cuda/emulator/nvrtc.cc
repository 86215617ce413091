// NVRTC, and the loading of what it compiles. There is no NVRTC unless
// $EDGEFOLD_EMULATED_NVRTC names a program that takes the paths of a source and
// of the shared library to make of it. test_generated.py writes one.

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <elf.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cuda/fold/generated/call.h"
#include "kernels/cuda/nvrtc/compiler.h"
#include "kernels/errors.h"
#include "tests/cuda/emulator/running_thread.h"

namespace edgefold::emulator {
namespace {

const char* CompilerPath() { return std::getenv("EDGEFOLD_EMULATED_NVRTC"); }

// The path of a new file that is only in memory. It lasts as long as the
// process.
std::string NewFile(std::string_view bytes) {
  std::string path = internal::Concat("/proc/", getpid(), "/fd/",
                                      memfd_create("kernel", MFD_CLOEXEC));
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace
}  // namespace edgefold::emulator

namespace edgefold::internal::cuda {

// NOLINTNEXTLINE(performance-unnecessary-value-param)
void SetLibraryFolders(std::vector<std::string> /*folders*/) {}

bool HasCompiler() { return emulator::CompilerPath() != nullptr; }

std::string CompilerIdentity(int /*architecture*/) { return "emulated"; }

Compiled Compile(const std::string& source, int /*architecture*/) {
  std::string program = emulator::CompilerPath();
  std::string input = emulator::NewFile(source);
  std::string output = emulator::NewFile("");
  char* const arguments[] = {program.data(), input.data(), output.data(),
                             nullptr};
  char* const no_environment[] = {nullptr};
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments,
                  no_environment) == 0)
    waitpid(child, &status, 0);
  if (status != 0) throw CompileError("the emulator's compiler failed");
  std::ostringstream binary;
  binary << std::ifstream(output, std::ios::binary).rdbuf();
  return {binary.str(), ""};
}

}  // namespace edgefold::internal::cuda

// NOLINTBEGIN(readability-identifier-naming, google-build-using-namespace)
using namespace edgefold::emulator;
using edgefold::internal::cuda::FoldCall;

struct CUkern_st {
  void (*enter)(const RunningThread&);
  void (*run)(FoldCall);
};

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code,
                                void* /*options*/, void** /*values*/,
                                unsigned /*count*/, void* /*more*/,
                                void** /*more_values*/,
                                unsigned /*more_count*/) {
  const auto* bytes = static_cast<const char*>(code);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0)
    return cudaErrorInvalidKernelImage;
  Elf64_Ehdr header;
  std::memcpy(&header, code, sizeof(header));
  // The table of sections comes last.
  const size_t size =
      header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
  *library = static_cast<cudaLibrary_t>(
      dlopen(NewFile({bytes, size}).c_str(), RTLD_NOW | RTLD_LOCAL));
  if (*library == nullptr) Fault(dlerror());
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library,
                                 const char* name) {
  *kernel = new CUkern_st{
      reinterpret_cast<decltype(CUkern_st::enter)>(dlsym(library, "Enter")),
      reinterpret_cast<decltype(CUkern_st::run)>(dlsym(library, name))};
  return (*kernel)->run == nullptr ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config,
                               cudaKernel_t kernel, FoldCall& call) {
  CheckLaunch(config->gridDim, config->blockDim, sizeof(call),
              config->dynamicSmemBytes);
  Enqueue(
      config->stream, [=, grid = config->gridDim, block = config->blockDim] {
        RunGrid(grid, block, [&] {
          kernel->enter(
              {threadIdx, blockIdx, gridDim, open_arena, JoinBlock, JoinWarp});
          kernel->run(call);
        });
      });
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming, google-build-using-namespace)
