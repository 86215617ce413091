// The ranks that mpirun or srun has started on this machine. This does not load
// MPI. A setting that is not a number was written by neither, and is ignored.

#ifndef EDGEFOLD_KERNELS_SYSTEM_LOCAL_RANKS_H_
#define EDGEFOLD_KERNELS_SYSTEM_LOCAL_RANKS_H_

#include <sys/types.h>

#include <optional>
#include <vector>

namespace edgefold::internal {

// The ancestors of this process that descend from the launcher, such as a
// wrapper script. The parent is first.
std::vector<pid_t> Wrappers();

// This rank's even share of the job's CPUs on this machine, and of a
// container's quota. It is null unless the machine has several ranks.
std::optional<int> CpusOfRank();

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_SYSTEM_LOCAL_RANKS_H_
