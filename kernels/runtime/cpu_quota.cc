#include "kernels/runtime/cpu_quota.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <thread>

namespace edgefold::internal {

int CpuQuota() {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof(own), &own) != 0) {
    return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
  }
  const char* setting = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  const int64_t ranks = setting ? std::strtol(setting, nullptr, 10) : 1;
  if (ranks <= 1) return CPU_COUNT(&own);
  // The launcher may have bound this rank to only some CPUs, alone or with
  // other ranks, so count the CPUs of the launcher, which is the parent.
  cpu_set_t all;
  if (sched_getaffinity(getppid(), sizeof(all), &all) != 0) CPU_ZERO(&all);
  CPU_OR(&all, &all, &own);
  return static_cast<int>(
      std::clamp<int64_t>(CPU_COUNT(&all) / ranks, 1, CPU_COUNT(&own)));
}

}  // namespace edgefold::internal
