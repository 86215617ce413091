#include "kernels/mpi/communicator.h"

#include <mutex>

#include "kernels/errors.h"
#include "kernels/mpi/channel.h"
#include "kernels/mpi/job.h"
#include "kernels/mpi/library.h"

namespace edgefold::mpi {

using internal::Channel;

Communicator Communicator::World() {
  static const auto kWorld = [] {
    if (!internal::IsInJob()) return Channel::Alone();
    const bool started = internal::JoinJob();
    auto channel = Channel::Of(internal::Mpi().world);
    // Make the duplicate while all ranks are here, so that a rank that exits
    // before the first collective can tell the others on it.
    if (started && channel->size() > 1) {
      const std::scoped_lock lock(channel->mutex());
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
