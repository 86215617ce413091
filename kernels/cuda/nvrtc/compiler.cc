#include "kernels/cuda/nvrtc/compiler.h"

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/cuda/nvrtc/digest.h"
#include "kernels/cuda/nvrtc/embedded_headers.h"
#include "kernels/errors.h"

namespace edgefold::internal::cuda {
namespace {

// Every toolkit's nvrtc.h declares these alike, and ours need not have one.
// NOLINTBEGIN(readability-identifier-naming)
struct Nvrtc {
  using Program = void*;

  int (*Version)(int* major, int* minor);
  int (*GetNumSupportedArchs)(int* count);
  int (*GetSupportedArchs)(int* architectures);
  int (*CreateProgram)(Program*, const char* source, const char* name,
                       int num_headers, const char* const* headers,
                       const char* const* paths);
  int (*DestroyProgram)(Program*);
  int (*CompileProgram)(Program, int num_options, const char* const* options);
  int (*GetProgramLogSize)(Program, size_t* size);
  int (*GetProgramLog)(Program, char* log);
  int (*GetCUBINSize)(Program, size_t* size);
  int (*GetCUBIN)(Program, char* binary);
  int (*GetPTXSize)(Program, size_t* size);
  int (*GetPTX)(Program, char* text);

  std::string version;
  std::vector<int> architectures;
};
// NOLINTEND(readability-identifier-naming)

std::vector<std::string>& Folders() {
  static auto* const folders = new std::vector<std::string>();
  return *folders;
}

// `folder` is empty, or ends in a slash.
std::optional<Nvrtc> LoadFrom(const std::string& folder, int major) {
  void* file = dlopen(Concat(folder, "libnvrtc.so.", major).c_str(),
                      RTLD_NOW | RTLD_LOCAL);
  if (file == nullptr) return std::nullopt;
  bool is_whole = true;
  const auto find = [&]<class Pointer>(Pointer& function, const char* name) {
    function =
        reinterpret_cast<Pointer>(dlsym(file, Concat("nvrtc", name).c_str()));
    is_whole &= function != nullptr;
  };
  Nvrtc nvrtc{};
  find(nvrtc.Version, "Version");
  find(nvrtc.GetNumSupportedArchs, "GetNumSupportedArchs");
  find(nvrtc.GetSupportedArchs, "GetSupportedArchs");
  find(nvrtc.CreateProgram, "CreateProgram");
  find(nvrtc.DestroyProgram, "DestroyProgram");
  find(nvrtc.CompileProgram, "CompileProgram");
  find(nvrtc.GetProgramLogSize, "GetProgramLogSize");
  find(nvrtc.GetProgramLog, "GetProgramLog");
  find(nvrtc.GetCUBINSize, "GetCUBINSize");
  find(nvrtc.GetCUBIN, "GetCUBIN");
  find(nvrtc.GetPTXSize, "GetPTXSize");
  find(nvrtc.GetPTX, "GetPTX");
  int minor = 0;
  int count = 0;
  if (!is_whole || nvrtc.Version(&major, &minor) != 0 ||
      nvrtc.GetNumSupportedArchs(&count) != 0)
    return std::nullopt;
  nvrtc.version = Concat(major, ".", minor);
  nvrtc.architectures.resize(count);
  nvrtc.GetSupportedArchs(nvrtc.architectures.data());
  // NVRTC opens this by name alone, which fails unless the system searches the
  // folder or it is loaded already.
  dlopen(Concat(folder, "libnvrtc-builtins.so.", nvrtc.version).c_str(),
         RTLD_NOW | RTLD_LOCAL);
  return nvrtc;
}

// A driver that runs our own kernels also loads what an NVRTC of their major
// version compiles, or one of the version before.
std::optional<Nvrtc> Load() {
  std::vector<std::string> folders = {""};
  for (const std::string& folder : Folders()) folders.push_back(folder + "/");
  folders.emplace_back("/usr/local/cuda/lib64/");
  for (int major = CUDART_VERSION / 1000; major >= 12; --major) {
    for (const std::string& folder : folders) {
      if (std::optional<Nvrtc> nvrtc = LoadFrom(folder, major)) return nvrtc;
    }
  }
  return std::nullopt;
}

const Nvrtc* FindNvrtc() {
  static const auto* const nvrtc = new std::optional<Nvrtc>(Load());
  return *nvrtc ? &**nvrtc : nullptr;
}

bool Supports(int architecture) {
  return std::ranges::count(FindNvrtc()->architectures, architecture) > 0;
}

std::vector<std::string> OptionsFor(int architecture) {
  // The driver compiles PTX for a GPU that is newer than NVRTC.
  return {Supports(architecture) ? Concat("-arch=sm_", architecture)
                                 : "-arch=compute_75",
          "-std=c++20", "-default-device",
          // As for the built-in kernels: results must not depend on where the
          // compiler chooses to fuse a * b + c.
          "-fmad=false", "-w", "-Xptxas=-v"};
}

}  // namespace

void SetLibraryFolders(std::vector<std::string> folders) {
  Folders() = std::move(folders);
}

bool HasCompiler() { return FindNvrtc() != nullptr; }

std::string CompilerIdentity(int architecture) {
  std::string identity = "NVRTC " + FindNvrtc()->version;
  for (const std::string& option : OptionsFor(architecture))
    identity += " " + option;
  for (const EmbeddedHeader& header : EmbeddedHeaders())
    identity += " " + Digest(header.text);
  return identity;
}

Compiled Compile(const std::string& source, int architecture) {
  const Nvrtc& nvrtc = *FindNvrtc();
  std::vector<const char*> paths = {
      "cmath",       "cstdint",     "cstring",     "limits",        "numbers",
      "type_traits", "cuda_bf16.h", "cuda_fp16.h", "cuda_runtime.h"};
  std::vector<const char*> texts(paths.size(),
                                 "#include \"kernels/cuda/nvrtc/prelude.h\"\n");
  for (const EmbeddedHeader& header : EmbeddedHeaders()) {
    paths.push_back(header.path);
    texts.push_back(header.text);
  }
  Nvrtc::Program program = nullptr;
  if (nvrtc.CreateProgram(&program, source.c_str(), "fold.cu",
                          static_cast<int>(paths.size()), texts.data(),
                          paths.data()) != 0)
    throw CompileError("NVRTC cannot take the source");
  const std::unique_ptr<Nvrtc::Program, decltype(nvrtc.DestroyProgram)> owner(
      &program, nvrtc.DestroyProgram);

  const std::vector<std::string> options = OptionsFor(architecture);
  std::vector<const char*> pointers(options.size());
  std::ranges::transform(options, pointers.begin(), &std::string::c_str);
  const int status = nvrtc.CompileProgram(
      program, static_cast<int>(pointers.size()), pointers.data());
  const auto fetch = [&](auto measure, auto read) {
    size_t size = 0;
    std::string bytes(measure(program, &size) == 0 ? size : 0, '\0');
    if (!bytes.empty()) read(program, bytes.data());
    return bytes;
  };
  // c_str drops the final zero.
  const std::string log =
      fetch(nvrtc.GetProgramLogSize, nvrtc.GetProgramLog).c_str();
  if (status != 0)
    Fail<CompileError>("NVRTC ", nvrtc.version,
                       " cannot compile its kernel: ", log);
  return {Supports(architecture) ? fetch(nvrtc.GetCUBINSize, nvrtc.GetCUBIN)
                                 : fetch(nvrtc.GetPTXSize, nvrtc.GetPTX),
          log};
}

}  // namespace edgefold::internal::cuda
