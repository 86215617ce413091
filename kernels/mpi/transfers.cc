#include "kernels/mpi/transfers.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstring>

#include "kernels/errors.h"
#include "kernels/mpi/job.h"
#include "kernels/mpi/library.h"

namespace edgefold::internal {
namespace {

std::atomic<int> chunk_limit = 1 << 30;

}  // namespace

Transfers::~Transfers() {
  if (requests_.empty()) return;
  std::fprintf(stderr, "edgefold: rank %d failed with messages in flight\n",
               channel_.rank());
  AbortJob(1);
}

template <class Start>
void Transfers::InChunks(int64_t bytes, const Start& start) {
  const int64_t limit = chunk_limit;
  for (int64_t offset = 0; offset < bytes; offset += limit) {
    const auto count = static_cast<int>(std::min(limit, bytes - offset));
    Mpi().Check(start(Mpi(), offset, count, &requests_.emplace_back()));
  }
}

void Transfers::Send(int peer, const void* data, int64_t bytes) {
  channel_.bytes_sent += bytes;
  InChunks(bytes, [&](const MpiLibrary& mpi, int64_t offset, int count,
                      MPI_Request* request) {
    return mpi.isend(static_cast<const std::byte*>(data) + offset, count,
                     mpi.byte, peer, tag_, channel_.comm(), request);
  });
}

void Transfers::Receive(int peer, void* data, int64_t bytes) {
  InChunks(bytes, [&](const MpiLibrary& mpi, int64_t offset, int count,
                      MPI_Request* request) {
    return mpi.irecv(static_cast<std::byte*>(data) + offset, count, mpi.byte,
                     peer, tag_, channel_.comm(), request);
  });
}

void Transfers::Broadcast(int root, void* data, int64_t bytes) {
  if (channel_.size() == 1) return;
  InChunks(bytes, [&](const MpiLibrary& mpi, int64_t offset, int count,
                      MPI_Request* request) {
    return mpi.ibcast(static_cast<std::byte*>(data) + offset, count, mpi.byte,
                      root, channel_.comm(), request);
  });
}

void Transfers::AllGather(const void* own, void* all, int bytes) {
  if (channel_.size() == 1) {
    std::memcpy(all, own, bytes);
    return;
  }
  const MpiLibrary& mpi = Mpi();
  mpi.Check(mpi.iallgather(own, bytes, mpi.byte, all, bytes, mpi.byte,
                           channel_.comm(), &requests_.emplace_back()));
}

void Transfers::AllToAll(const void* outgoing, void* incoming, int bytes) {
  if (channel_.size() == 1) {
    std::memcpy(incoming, outgoing, bytes);
    return;
  }
  const MpiLibrary& mpi = Mpi();
  mpi.Check(mpi.ialltoall(outgoing, bytes, mpi.byte, incoming, bytes, mpi.byte,
                          channel_.comm(), &requests_.emplace_back()));
}

bool Transfers::Poll() {
  if (requests_.empty()) return true;
  int done = 0;
  Mpi().Check(Mpi().testall(static_cast<int>(requests_.size()),
                            requests_.data(), &done, MPI_STATUSES_IGNORE));
  if (done != 0) requests_.clear();
  return done != 0;
}

void Transfers::Wait() {
  WaitUntil([this] { return Poll(); }, /*may_sleep=*/false);
}

void SetChunkLimitForTest(int bytes) {
  if (bytes < 1) Fail("the chunk limit must be positive, but is ", bytes);
  chunk_limit = bytes;
}

}  // namespace edgefold::internal
