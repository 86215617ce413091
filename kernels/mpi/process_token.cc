#include "kernels/mpi/process_token.h"

#include <pthread.h>

#include <atomic>
#include <limits>
#include <random>

namespace edgefold::internal {
namespace {

std::atomic<uint64_t> token = 0;  // 0 until it is drawn.
[[maybe_unused]] const int kForkHook =
    pthread_atfork(nullptr, nullptr, [] { token = 0; });

}  // namespace

uint64_t ProcessToken() {
  if (token == 0) {
    std::random_device device;
    std::uniform_int_distribution<uint64_t> nonzero(
        1, std::numeric_limits<uint64_t>::max());
    uint64_t undrawn = 0;
    token.compare_exchange_strong(undrawn, nonzero(device));
  }
  return token;
}

}  // namespace edgefold::internal
