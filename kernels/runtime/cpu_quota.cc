#include "kernels/runtime/cpu_quota.h"

#include <sched.h>

#include <algorithm>
#include <thread>

#include "kernels/system/local_ranks.h"

namespace edgefold::internal {

int CpuQuota() {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof(own), &own) != 0) {
    return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
  }
  return CpusOfRank().value_or(CPU_COUNT(&own));
}

}  // namespace edgefold::internal
