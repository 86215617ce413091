#include "kernels/mpi/communicator.h"

#include <optional>
#include <stdexcept>
#include <string_view>

#include "kernels/errors.h"
#include "kernels/mpi/channel.h"
#include "kernels/mpi/job.h"
#include "kernels/mpi/launcher.h"
#include "kernels/mpi/library.h"

namespace edgefold::mpi {
namespace {

using internal::Channel;

// Stands in for `comm` where this thread may not communicate. Open MPI only
// reads memory to give a rank and a size, so that is safe in any thread.
Communicator Blocked(MPI_Comm comm, std::string_view obstacle) {
  const internal::MpiLibrary& mpi = internal::Mpi();
  int rank = 0;
  int size = 0;
  mpi.Check(mpi.comm_rank(comm, &rank));
  mpi.Check(mpi.comm_size(comm, &size));
  return Communicator(Channel::Blocked(rank, size, obstacle));
}

Communicator BlockedWorld(std::string_view obstacle) {
  if (internal::IsMpiRunning()) return Blocked(internal::Mpi().world, obstacle);
  const std::optional<internal::Place> place = internal::LaunchedPlace();
  if (!place) {
    internal::Fail<std::runtime_error>(
        "a worker process cannot learn its parent's rank and size, because ",
        "the launcher has not put them in the environment; pass them to it");
  }
  return Communicator(Channel::Blocked(place->rank, place->size, obstacle));
}

}  // namespace

Communicator Communicator::World() {
  static const bool kIsInJob = internal::IsInJob();
  if (!kIsInJob) return Communicator(Channel::Alone());
  const std::string_view obstacle = internal::ObstacleToMpi();
  if (!obstacle.empty()) return BlockedWorld(obstacle);
  static const auto kWorld = [] {
    const bool started = internal::JoinJob();
    auto channel = Channel::Of(internal::Mpi().world);
    // Make the duplicate while all ranks are here, so that a rank that exits
    // before the first collective can tell the others on it.
    if (started && channel->size() > 1) {
      const auto lock = channel->Lock();
      channel->comm();
    }
    return channel;
  }();
  return Communicator(kWorld);
}

Communicator Communicator::From(ompi_communicator_t* comm) {
  const internal::MpiLibrary& mpi = internal::Mpi();
  if (comm == nullptr || comm == mpi.null) {
    internal::Fail("comm must hold this rank, but is the null communicator");
  }
  if (!mpi.IsInitialized()) World();
  const std::string_view obstacle = internal::ObstacleToMpi();
  if (!obstacle.empty() && comm == mpi.world) return BlockedWorld(obstacle);
  if (!obstacle.empty() && internal::IsMpiRunning()) {
    return Blocked(comm, obstacle);
  }
  // Whatever the launcher, a caller who passes this wants to be alone.
  if (comm == mpi.self) return Communicator(Channel::Alone());
  internal::JoinJob();
  int is_inter = 0;
  mpi.Check(mpi.comm_test_inter(comm, &is_inter));
  if (is_inter != 0) {
    internal::Fail("comm must be one group, but is an intercommunicator");
  }
  return Communicator(Channel::Of(comm));
}

int Communicator::rank() const { return channel_->rank(); }
int Communicator::size() const { return channel_->size(); }

}  // namespace edgefold::mpi
