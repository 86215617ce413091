#ifndef EDGEFOLD_KERNELS_RUNTIME_CPU_QUOTA_H_
#define EDGEFOLD_KERNELS_RUNTIME_CPU_QUOTA_H_

namespace edgefold::internal {

// The CPUs that the process may run on or, if a launcher started several ranks
// on this machine, its share of them. It does not load MPI.
int CpuQuota();

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_RUNTIME_CPU_QUOTA_H_
