#include "kernels/cuda/nvrtc/disk_cache.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "kernels/cuda/nvrtc/digest.h"
#include "kernels/errors.h"

namespace edgefold::internal::cuda {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kLargestEntry = 256 << 20;

// Empty if there is no folder for it.
fs::path PathOf(const std::string& key) {
  const auto setting = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  fs::path folder = setting("EDGEFOLD_KERNEL_CACHE");
  if (folder.empty()) {
    folder = setting("XDG_CACHE_HOME");
    if (!folder.is_absolute()) folder = setting("HOME") / ".cache";
    if (!folder.is_absolute()) return {};
    folder /= "edgefold/kernels";
  }
  return folder / Digest(key);
}

// An entry is this, then the binary's digest on a line, and then the binary.
std::string HeadOf(const std::string& key) {
  return Concat("edgefold kernel 1\n", key.size(), "\n", key);
}

}  // namespace

std::optional<std::string> ReadCached(const std::string& key) {
  const fs::path path = PathOf(key);
  std::error_code error;
  const uintmax_t size =
      fs::file_size(path, error);  // Fails unless it is a file.
  if (error || size > kLargestEntry) return std::nullopt;
  std::string entry(size, '\0');
  std::ifstream(path, std::ios::binary).read(entry.data(), std::ssize(entry));
  const std::string head = HeadOf(key);
  const size_t end = entry.find('\n', head.size());
  if (!entry.starts_with(head) || end == std::string::npos) return std::nullopt;
  std::string binary = entry.substr(end + 1);
  if (entry.substr(head.size(), end - head.size()) != Digest(binary))
    return std::nullopt;
  return binary;
}

void WriteCached(const std::string& key, const std::string& binary) {
  const fs::path path = PathOf(key);
  if (path.empty()) return;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  // Other processes may be reading or writing the same entry.
  std::string partial = path.string() + ".XXXXXX";
  const int descriptor = mkstemp(partial.data());
  if (descriptor < 0) return;
  close(descriptor);
  std::ofstream file(partial, std::ios::binary);
  file << HeadOf(key) << Digest(binary) << '\n' << binary;
  file.close();
  if (file) fs::rename(partial, path, error);
  if (!file || error) fs::remove(partial, error);
}

}  // namespace edgefold::internal::cuda
