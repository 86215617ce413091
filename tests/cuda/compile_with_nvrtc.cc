// Usage: compile_with_nvrtc ARCHITECTURE SOURCE...
//
// Compiles generated sources as the library does for a GPU, such as for 90, and
// prints NVRTC's report of each. It needs no GPU.

#include <fstream>
#include <iostream>
#include <span>
#include <sstream>
#include <string>

#include "kernels/cuda/nvrtc/compiler.h"

// NOLINTNEXTLINE(bugprone-exception-escape): the test shows what was thrown.
int main(int count, char** arguments) {
  namespace cuda = edgefold::internal::cuda;
  if (count < 2 || !cuda::HasCompiler()) {
    std::cerr << "NVRTC and an architecture are needed\n";
    return 2;
  }
  for (const char* path : std::span(arguments + 2, count - 2)) {
    std::ostringstream source;
    source << std::ifstream(path).rdbuf();
    std::cout << "== " << path << '\n' << std::flush;
    const cuda::Compiled compiled =
        cuda::Compile(source.str(), std::stoi(arguments[1]));
    if (!compiled.binary.starts_with("\177ELF")) return 1;
    std::cout << compiled.log;
  }
}
