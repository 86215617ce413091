// What a launcher, such as mpirun, srun or torchrun, has told this process
// through its environment. A count that is empty, negative or not a number was
// written by no launcher, and is ignored. Nothing here loads MPI.

#ifndef EDGEFOLD_KERNELS_MPI_LAUNCHER_H_
#define EDGEFOLD_KERNELS_MPI_LAUNCHER_H_

#include <optional>
#include <string>

namespace edgefold::internal {

struct Place {
  int rank;
  int size;
};

// Whether the launcher is one that Open MPI may be able to reach.
bool HasMpiLauncher();

// Whether a launcher of any kind started several copies of the program.
bool HasCopies();

// Both throw a std::runtime_error that says how to launch the program. The
// first does so if MPI plainly cannot join the copies. The second is for when
// MPI has started, and has found that this process is alone.
void CheckCopiesCanJoin();
void CheckNoCopies();

// The rank and the number of ranks, if an MPI launcher has stated both.
std::optional<Place> LaunchedPlace();

// Text that is the same in a rank and in its descendants, but differs in a job
// that one of them launches.
std::string RankIdentity();

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_LAUNCHER_H_
