#ifndef EDGEFOLD_AUTOGRAD_MPI_OVERLAPPED_FUNCTION_H_
#define EDGEFOLD_AUTOGRAD_MPI_OVERLAPPED_FUNCTION_H_

#include "autograd/function.h"
#include "kernels/mpi/partition.h"

namespace edgefold::internal {

// Returns one Function that exchanges the halo of the first input while it runs
// `kernel`. Returns null unless the kernel sums source rows, perhaps times edge
// weights, and overlapping pays on this partition.
FunctionPtr MakeOverlapped(const mpi::Partition& partition,
                           const FunctionPtr& kernel);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_MPI_OVERLAPPED_FUNCTION_H_
