#ifndef EDGEFOLD_AUTOGRAD_MPI_PINNED_FUNCTION_H_
#define EDGEFOLD_AUTOGRAD_MPI_PINNED_FUNCTION_H_

#include "autograd/function.h"
#include "kernels/mpi/partition.h"

namespace edgefold::internal {

// Returns `kernel` under a name that only this process knows, and likewise its
// derivatives. It is for an op on a partition that needs no exchange, so that a
// stored program fails in other processes whatever its ops or number of ranks.
FunctionPtr MakePinned(const mpi::Partition& partition, FunctionPtr kernel);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_MPI_PINNED_FUNCTION_H_
