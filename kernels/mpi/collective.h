#ifndef EDGEFOLD_KERNELS_MPI_COLLECTIVE_H_
#define EDGEFOLD_KERNELS_MPI_COLLECTIVE_H_

#include <exception>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/errors.h"
#include "kernels/mpi/channel.h"
#include "kernels/mpi/communicator.h"
#include "kernels/mpi/transfers.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// One operation in which every rank takes part. While it lives, no other thread
// uses the communicator.
class Collective {
 public:
  // Throws std::invalid_argument on every rank unless all give the same
  // `description`, which should state everything that they must agree on.
  // `details` may differ; comparing them costs no extra message.
  Collective(const mpi::Communicator& comm, std::string_view description,
             std::string_view details = "");

  bool details_agree() const { return details_agree_; }

  Channel& channel() const { return channel_; }
  int rank() const { return channel_.rank(); }
  int size() const { return channel_.size(); }

  // Each rank's value, in rank order.
  template <class T>
  std::vector<T> AllGather(const T& own) const {
    std::vector<T> all(size());
    Transfers transfers(channel_);
    transfers.AllGather(&own, all.data(), sizeof(T));
    transfers.Wait();
    return all;
  }
  std::vector<std::string> AllGatherBytes(std::string_view own) const;

 private:
  Channel& channel_;
  std::unique_lock<std::mutex> lock_;
  bool details_agree_;
};

// A rank that cannot join a Collective calls this instead, so that the other
// ranks throw too. They throw std::bad_alloc if the cause is a lack of memory.
void RefuseCollective(const mpi::Communicator& comm, std::string_view cause,
                      bool out_of_memory);
void RefuseCollective(const mpi::Communicator& comm,
                      const std::exception& error);

// Runs the checks and allocations that come before a Collective. If they throw
// on one rank, the other ranks throw too.
template <class Checks>
auto CheckBeforeCollective(const mpi::Communicator& comm,
                           const Checks& checks) {
  try {
    return checks();
  } catch (const std::exception& error) {
    RefuseCollective(comm, error);
    throw;
  }
}

// Returns text such as "float32 of shape (3, 4)", for a description.
std::string LayoutString(DType dtype, const Shape& shape);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_COLLECTIVE_H_
