#ifndef EDGEFOLD_KERNELS_MPI_CHANNEL_H_
#define EDGEFOLD_KERNELS_MPI_CHANNEL_H_

#include <mpi.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

namespace edgefold::internal {

// Our private duplicate of a caller's communicator, on which the ranks agree
// before any data moves. A channel of one rank never calls MPI.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  static std::shared_ptr<Channel> Alone();
  // The one channel of `comm`. It closes when `comm` is freed or MPI ends.
  static std::shared_ptr<Channel> Of(MPI_Comm comm);

  Channel(MPI_Comm original, int rank, int size);

  int rank() const { return rank_; }
  int size() const { return size_; }
  // Unique in the process.
  int64_t id() const { return id_; }

  // Held for the whole of a collective. All that follows needs it.
  std::mutex& mutex() { return mutex_; }

  // Collective on its first call, which makes the duplicate.
  MPI_Comm comm();

  // Collective: for each hash, whether every rank gave the same. Throws
  // std::runtime_error if one has left instead.
  using Hashes = std::array<uint64_t, 2>;
  std::array<bool, 2> AllGave(Hashes hashes);

  // The same on every rank, if they call this at the same points.
  int64_t NextSerial() { return serials_++; }

  // The bytes of point-to-point messages, which is all of an exchange's data.
  std::atomic<int64_t> bytes_sent = 0;

 private:
  static int OnFree(MPI_Comm comm, int key, void* value, void* state);
  static int OnFinalize(MPI_Comm comm, int key, void* value, void* state);

  void Vote(Hashes hashes, int64_t leaver);
  // Answers the others' next agreement, so that they do not wait for ever.
  void Leave(const std::string& reason);
  // Whether every rank has. Until then MPI_Finalize must not go on: mpirun can
  // crash or hang if one rank aborts while another is in its last fence.
  bool HasLeft();

  MPI_Comm original_;
  MPI_Comm duplicate_ = nullptr;
  int rank_;
  int size_;
  int64_t id_;
  int64_t serials_ = 0;
  std::mutex mutex_;
  std::string closed_because_;
  // 1 + the rank of one that leaves, and each hash and its negation.
  std::array<int64_t, 5> vote_{};
  std::array<int64_t, 5> tally_{};  // Their maxima.
  MPI_Request voting_ = nullptr;
  MPI_Request parting_ = nullptr;
};

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_CHANNEL_H_
