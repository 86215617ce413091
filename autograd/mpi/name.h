#ifndef EDGEFOLD_AUTOGRAD_MPI_NAME_H_
#define EDGEFOLD_AUTOGRAD_MPI_NAME_H_

#include <string>

#include "kernels/errors.h"
#include "kernels/mpi/process_token.h"

namespace edgefold::internal {

// The name of a Function that uses a communicator or a partition, such as
// "mpi/8071293 exchange 0". No other process has a Function of that name, so a
// stored program that calls it fails there, and cannot use the wrong partition.
template <class... Parts>
std::string NameInThisProcess(const Parts&... parts) {
  return Concat("mpi/", ProcessToken(), " ", parts...);
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_AUTOGRAD_MPI_NAME_H_
