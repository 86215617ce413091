// This process's place in an MPI job: starting MPI, and ending it.
//
// A rank's children, such as a data loader's workers, inherit its environment.
// If one of them started MPI, it would take the rank's place and crash the job.
// So the first process to claim the rank is the rank, and its descendants are
// workers. A wrapper script claims nothing.

#ifndef EDGEFOLD_KERNELS_MPI_JOB_H_
#define EDGEFOLD_KERNELS_MPI_JOB_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace edgefold::internal {

// Whether a launcher started the process, or the program has started MPI.
bool IsInJob();

// Unless this is a worker, sets an environment variable that tells its children
// that they are. Returns that variable's name and value, if it did.
std::optional<std::pair<std::string, std::string>> ClaimRank();

// For a worker whose parent has not claimed the rank.
void BecomeWorker();

// Initialises MPI unless someone has, and then finalises it at exit. Returns
// whether it did. Throws std::runtime_error unless MPI joins all the ranks that
// were launched.
bool JoinJob();

// Whether the process has initialised MPI, and has not finalised it.
bool IsMpiRunning();

// Says why this thread may not communicate, or is empty if it may: it is in a
// worker, or MPI was started for only one thread, which is another.
std::string_view ObstacleToMpi();

// Throws std::runtime_error if there is an obstacle, or MPI is finalised.
void CheckMpiIsUsable();

// Ends every rank. Returns only if this process has joined no others.
void AbortJob(int status);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_JOB_H_
