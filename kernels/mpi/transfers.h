#ifndef EDGEFOLD_KERNELS_MPI_TRANSFERS_H_
#define EDGEFOLD_KERNELS_MPI_TRANSFERS_H_

#include <mpi.h>

#include <cstdint>
#include <vector>

#include "kernels/mpi/channel.h"

namespace edgefold::internal {

// Messages in flight, whose buffers must outlive this object. They may have any
// length, but empty ones are not sent. Between two ranks, the messages of one
// tag arrive in order.
class Transfers {
 public:
  // The caller holds the channel's mutex.
  explicit Transfers(Channel& channel, int tag = 0)
      : channel_(channel), tag_(tag) {}
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  // Ends the job if a message is unfinished, as MPI would use freed memory.
  ~Transfers();

  void Send(int peer, const void* data, int64_t bytes);
  void Receive(int peer, void* data, int64_t bytes);

  // In these collectives `bytes` is per rank. Only a Broadcast may be large.
  void Broadcast(int root, void* data, int64_t bytes);
  void AllGather(const void* own, void* all, int bytes);
  void AllToAll(const void* outgoing, void* incoming, int bytes);

  // Whether all have finished. MPI moves data only during its calls, so work
  // that overlaps them should poll now and then.
  bool Poll();
  void Wait();

 private:
  template <class Start>
  void InChunks(int64_t bytes, const Start& start);

  Channel& channel_;
  int tag_;
  std::vector<MPI_Request> requests_;
};

// MPI counts in int, so longer messages go in chunks. Tests lower the limit.
void SetChunkLimitForTest(int bytes);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_TRANSFERS_H_
