#ifndef EDGEFOLD_KERNELS_RUNTIME_CPU_QUOTA_H_
#define EDGEFOLD_KERNELS_RUNTIME_CPU_QUOTA_H_

namespace edgefold::internal {

// Returns how many CPUs the process may run on. Ranks that a launcher started
// on one machine divide its CPUs evenly. This does not load MPI.
int CpuQuota();

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_CPU_QUOTA_H_
