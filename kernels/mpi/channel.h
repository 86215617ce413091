#ifndef EDGEFOLD_KERNELS_MPI_CHANNEL_H_
#define EDGEFOLD_KERNELS_MPI_CHANNEL_H_

#include <mpi.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace edgefold::internal {

// A private duplicate of a caller's communicator, on which the ranks agree on
// an operation before any data moves. A channel of one rank never calls MPI.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  static std::shared_ptr<Channel> Alone();
  // The one channel of `comm`. It closes when `comm` is freed or MPI ends.
  static std::shared_ptr<Channel> Of(MPI_Comm comm);
  // A channel that has a rank and a size, but on which every collective throws.
  static std::shared_ptr<Channel> Blocked(int rank, int size,
                                          std::string_view obstacle);

  Channel(MPI_Comm original, int rank, int size);

  int rank() const { return rank_; }
  int size() const { return size_; }
  // The id is unique within this process.
  int64_t id() const { return id_; }

  // A collective holds this lock throughout. The three methods below require
  // it. Throws std::runtime_error if this thread may not communicate.
  std::unique_lock<std::mutex> Lock();

  // Returns the duplicate. The first call makes it, and so is collective.
  MPI_Comm comm();

  // Collective. Returns, for each hash, whether every rank gave the same value.
  // Throws std::runtime_error if a rank has left the channel.
  using Hashes = std::array<uint64_t, 2>;
  std::array<bool, 2> AllGave(Hashes hashes);

  // Returns the same number on every rank, if all call it at the same points.
  int64_t NextSerial() { return serials_++; }

  // Counts point-to-point bytes, which include all data of a halo exchange.
  std::atomic<int64_t> bytes_sent = 0;

 private:
  static int OnFree(MPI_Comm comm, int key, void* value, void* state);
  static int OnFinalize(MPI_Comm comm, int key, void* value, void* state);

  void Vote(Hashes hashes, int64_t leaver);
  // Casts a last vote, so that the other ranks' next AllGave throws, not hangs.
  void Leave(const std::string& reason);
  // Returns whether every rank has left. MPI_Finalize must wait for it: mpirun
  // can crash or hang if one rank aborts while another is in its last fence.
  bool HasLeft();

  MPI_Comm original_;
  MPI_Comm duplicate_ = nullptr;
  int rank_;
  int size_;
  int64_t id_;
  int64_t serials_ = 0;
  std::string obstacle_;
  std::mutex mutex_;
  std::string closed_because_;
  // A vote is {rank + 1 if leaving or else 0, hash, -hash, hash, -hash}. The
  // ranks agree on a hash if its maximum equals its minimum, -max(-hash).
  std::array<int64_t, 5> vote_{};
  std::array<int64_t, 5> tally_{};  // The maximum of each entry over ranks.
  MPI_Request voting_ = nullptr;
  MPI_Request parting_ = nullptr;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_CHANNEL_H_
