// The collectives, for the Variables of autograd/eager.h. Every rank must take
// the same derivatives of them.

#ifndef EDGEFOLD_AUTOGRAD_MPI_EAGER_H_
#define EDGEFOLD_AUTOGRAD_MPI_EAGER_H_

#include "autograd/eager.h"
#include "kernels/context.h"
#include "kernels/mpi/communicator.h"
#include "kernels/mpi/partition.h"
#include "kernels/ops.h"

namespace edgefold::eager {

// Like mpi::Allreduce. Only a sum or a mean has a derivative.
Variable Allreduce(const mpi::Communicator& comm, Reducer reducer,
                   const Variable& x, const Context& context = {});

// As mpi::Partition::GatherSources.
Variable GatherSources(const mpi::Partition& partition, const Variable& x,
                       const Context& context = {});

}  // namespace edgefold::eager

#endif  // EDGEFOLD_AUTOGRAD_MPI_EAGER_H_
