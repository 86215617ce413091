// The collectives as Functions. Each is linear, so its jvp is itself and its
// vjp is its transpose. The ranks must agree on `purpose`.

#ifndef EDGEFOLD_AUTOGRAD_MPI_FUNCTIONS_H_
#define EDGEFOLD_AUTOGRAD_MPI_FUNCTIONS_H_

#include <memory>
#include <string>

#include "autograd/function.h"
#include "kernels/mpi/communicator.h"
#include "kernels/mpi/halo.h"
#include "kernels/ops.h"

namespace edgefold::internal {

// Both take a whole array, and ignore the graph. The derivative of a max or a
// min throws if it is evaluated.
FunctionPtr MakeAllreduce(const mpi::Communicator& comm, std::string purpose,
                          Reducer reducer, Shape shape, DType dtype);
FunctionPtr MakeBroadcast(const mpi::Communicator& comm, std::string purpose,
                          int root, Shape shape, DType dtype);

// Halo::Gather as a Function. It maps a row for each destination of the local
// graph to a row for each of its sources.
FunctionPtr MakeExchange(std::shared_ptr<const Halo> halo, std::string purpose,
                         const Shape& features, DType dtype);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_MPI_FUNCTIONS_H_
