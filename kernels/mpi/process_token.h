#ifndef EDGEFOLD_KERNELS_MPI_PROCESS_TOKEN_H_
#define EDGEFOLD_KERNELS_MPI_PROCESS_TOKEN_H_

#include <cstdint>

namespace edgefold::internal {

// A random number that tells this process from every other, even from its
// forked children. Communicators and partitions are numbered within a process,
// so a name for one that may be stored must include this too.
uint64_t ProcessToken();

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_PROCESS_TOKEN_H_
