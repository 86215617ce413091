// The limits of the process's control groups, which is how a container's are
// set. A limit is the least of the group's own and those of the groups that
// enclose it, in version 1 or 2. Tests give another `root` for /proc and /sys.

#ifndef EDGEFOLD_KERNELS_SYSTEM_CGROUPS_H_
#define EDGEFOLD_KERNELS_SYSTEM_CGROUPS_H_

#include <cstdint>
#include <optional>
#include <string>

namespace edgefold::internal {

// The quota of processor time, in CPUs, rounded up.
std::optional<int64_t> CgroupCpuLimit(const std::string& root = "");

// In bytes.
std::optional<int64_t> CgroupMemoryLimit(const std::string& root = "");

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_SYSTEM_CGROUPS_H_
