#ifndef EDGEFOLD_KERNELS_MPI_COMMUNICATOR_H_
#define EDGEFOLD_KERNELS_MPI_COMMUNICATOR_H_

#include <memory>
#include <utility>

// Open MPI's MPI_Comm points to this, so callers need no mpi.h.
struct ompi_communicator_t;  // NOLINT(readability-identifier-naming)

namespace edgefold {

namespace internal {
class Channel;
}  // namespace internal

namespace mpi {

// A group of ranks. The library's messages travel on a duplicate of the MPI
// communicator, so they never meet the caller's. Copies share the duplicate.
class Communicator {
 public:
  // Every rank of the job, or this process alone if no launcher started it. It
  // initialises MPI if nobody has. Throws std::runtime_error if there is a
  // launcher but no usable Open MPI, or if the launcher has started copies that
  // MPI cannot join. In a process that a rank has started, it has that rank's
  // number and size, but its collectives throw.
  static Communicator World();

  // Wraps an MPI_Comm. The result can be used until `comm` is freed.
  static Communicator From(ompi_communicator_t* comm);

  int rank() const;
  int size() const;

  // For the library's own use.
  explicit Communicator(std::shared_ptr<internal::Channel> channel)
      : channel_(std::move(channel)) {}
  internal::Channel& channel() const { return *channel_; }

 private:
  std::shared_ptr<internal::Channel> channel_;
};

}  // namespace mpi
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_MPI_COMMUNICATOR_H_
