#include "kernels/runtime/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "kernels/errors.h"
#include "kernels/system/pages.h"

namespace edgefold::internal {
namespace {

[[noreturn]] void FailWith(int error, const char* action) {
  throw std::system_error(error, std::generic_category(), action);
}

}  // namespace

int CreateSharedMemory(int64_t bytes) {
  const int descriptor =
      memfd_create("edgefold", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0) FailWith(errno, "cannot create shared memory");
  // Reserving the pages now turns a later SIGBUS into an error here.
  int error = 0;
  do {
    error = posix_fallocate(descriptor, 0, std::max<int64_t>(bytes, 1));
  } while (error == EINTR);
  if (error == 0 &&
      fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    error = errno;
  }
  if (error != 0) {
    close(descriptor);
    FailWith(error, "cannot reserve shared memory");
  }
  return descriptor;
}

Array MapSharedMemory(int descriptor, Shape shape, DType dtype) {
  const int64_t bytes = std::max<int64_t>(NumElements(shape) * dtype.size(), 1);
  struct stat status{};
  if (fstat(descriptor, &status) != 0)
    FailWith(errno, "cannot map shared memory");
  if (status.st_size < bytes) {
    Fail("shared memory must have ", bytes, " bytes, but has ", status.st_size);
  }
  const auto map = [&] {
    return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                0);
  };
  void* data = map();
  if (data == MAP_FAILED) {
    ReleaseSparePages();
    data = map();
  }
  if (data == MAP_FAILED) FailWith(errno, "cannot map shared memory");
  std::shared_ptr<void> mapping(data,
                                [bytes](void* pages) { munmap(pages, bytes); });
  return {TensorView(data, dtype, std::move(shape)), std::move(mapping)};
}

}  // namespace edgefold::internal
