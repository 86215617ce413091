// Every rank must make the same calls in the same order. If they differ in
// operation, shape or type, all throw std::invalid_argument. Arrays on a GPU go
// by way of the host, on the context's stream, and are ready on return.

#ifndef EDGEFOLD_KERNELS_MPI_COLLECTIVES_H_
#define EDGEFOLD_KERNELS_MPI_COLLECTIVES_H_

#include <string_view>

#include "kernels/context.h"
#include "kernels/mpi/communicator.h"
#include "kernels/ops.h"
#include "kernels/tensor.h"

namespace edgefold {
namespace mpi {

// The sum, mean, max or min of every rank's `x`, with the same bits on all.
// `out` has the shape and type of `x`, and may be `x` itself.
void Allreduce(const Communicator& comm, Reducer reducer, const TensorView& x,
               const TensorView& out, const Context& context = {});

// Overwrites `out`, which may be `x` itself, with the root's `x`.
void Broadcast(const Communicator& comm, int root, const TensorView& x,
               const TensorView& out, const Context& context = {});

}  // namespace mpi

namespace internal {

// Like the public forms, but the ranks must also agree on the text `purpose`.
void Allreduce(const mpi::Communicator& comm, std::string_view purpose,
               Reducer reducer, const TensorView& x, const TensorView& out,
               const Context& context);
void Broadcast(const mpi::Communicator& comm, std::string_view purpose,
               int root, const TensorView& x, const TensorView& out,
               const Context& context);

// The transpose of Broadcast: the sum on the root, and zeros on the others.
void SumToRoot(const mpi::Communicator& comm, std::string_view purpose,
               int root, const TensorView& x, const TensorView& out,
               const Context& context);

void CheckRoot(const mpi::Communicator& comm, int root);

}  // namespace internal
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_MPI_COLLECTIVES_H_
