#include "kernels/mpi/channel.h"

#include <stdexcept>
#include <vector>

#include "kernels/errors.h"
#include "kernels/mpi/job.h"
#include "kernels/mpi/library.h"

namespace edgefold::internal {
namespace {

// Holds the open channels, and closed ones that other ranks have yet to leave.
struct Registry {
  std::mutex mutex;
  std::vector<std::shared_ptr<Channel>> channels;
};

// Never destroyed: MPI is finalised during exit.
Registry& TheRegistry() {
  static auto* const registry = new Registry();
  return *registry;
}

int CopyNothing(MPI_Comm /*comm*/, int /*key*/, void* /*state*/, void* /*from*/,
                void* /*to*/, int* copied) {
  *copied = 0;
  return MPI_SUCCESS;
}

int NewKey(MPI_Comm_delete_attr_function* on_delete) {
  int key = 0;
  Mpi().Check(Mpi().comm_create_keyval(CopyNothing, on_delete, &key, nullptr));
  return key;
}

bool IsDone(MPI_Request& request) {
  int done = 0;
  Mpi().Check(Mpi().testall(1, &request, &done, MPI_STATUSES_IGNORE));
  return done != 0;
}

}  // namespace

std::shared_ptr<Channel> Channel::Alone() {
  static const auto kAlone = std::make_shared<Channel>(nullptr, 0, 1);
  return kAlone;
}

std::shared_ptr<Channel> Channel::Of(MPI_Comm comm) {
  const MpiLibrary& mpi = Mpi();
  int rank = 0;
  int size = 0;
  mpi.Check(mpi.comm_rank(comm, &rank));
  mpi.Check(mpi.comm_size(comm, &size));
  if (size == 1) return Alone();

  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  static const int kKey = [&] {
    // MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF.
    mpi.Check(mpi.comm_set_attr(mpi.self, NewKey(OnFinalize), nullptr));
    return NewKey(OnFree);
  }();
  Channel* known = nullptr;
  int found = 0;
  mpi.Check(mpi.comm_get_attr(comm, kKey, static_cast<void*>(&known), &found));
  if (found != 0) return known->shared_from_this();

  std::erase_if(registry.channels,
                [](const auto& channel) { return channel->HasLeft(); });
  auto channel = std::make_shared<Channel>(comm, rank, size);
  registry.channels.push_back(channel);
  mpi.Check(mpi.comm_set_attr(comm, kKey, channel.get()));
  return channel;
}

std::shared_ptr<Channel> Channel::Blocked(int rank, int size,
                                          std::string_view obstacle) {
  auto channel = std::make_shared<Channel>(nullptr, rank, size);
  channel->obstacle_ = obstacle;
  return channel;
}

Channel::Channel(MPI_Comm original, int rank, int size)
    : original_(original), rank_(rank), size_(size) {
  static std::atomic<int64_t> count = 0;
  id_ = count++;
}

// The checks come first, as a forked child may have inherited a locked mutex.
std::unique_lock<std::mutex> Channel::Lock() {
  if (!obstacle_.empty()) Fail<std::runtime_error>(obstacle_);
  if (size_ > 1) CheckMpiIsUsable();
  return std::unique_lock(mutex_);
}

MPI_Comm Channel::comm() {
  if (!closed_because_.empty()) Fail<std::runtime_error>(closed_because_);
  if (duplicate_ == nullptr)
    Mpi().Check(Mpi().comm_dup(original_, &duplicate_));
  return duplicate_;
}

std::array<bool, 2> Channel::AllGave(Hashes hashes) {
  if (size_ == 1) return {true, true};
  Vote(hashes, 0);
  WaitUntil([&] { return IsDone(voting_); }, /*may_sleep=*/true);
  voting_ = nullptr;
  if (tally_[0] != 0) {
    closed_because_ =
        Concat("rank ", tally_[0] - 1, " has exited, or has freed the ",
               "communicator, while rank ", rank_, " is in a collective");
    Fail<std::runtime_error>(closed_because_);
  }
  return {tally_[1] == -tally_[2], tally_[3] == -tally_[4]};
}

void Channel::Vote(Hashes hashes, int64_t leaver) {
  const MpiLibrary& mpi = Mpi();
  MPI_Comm ours = comm();
  const auto first = static_cast<int64_t>(hashes[0] >> 1);
  const auto second = static_cast<int64_t>(hashes[1] >> 1);
  vote_ = {leaver, first, -first, second, -second};
  mpi.Check(mpi.iallreduce(vote_.data(), tally_.data(), 5, mpi.int64, mpi.max,
                           ours, &voting_));
}

void Channel::Leave(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (original_ == nullptr) return;
  original_ = nullptr;
  if (duplicate_ != nullptr) {
    if (closed_because_.empty()) Vote({}, rank_ + 1);
    Mpi().Check(Mpi().ibarrier(duplicate_, &parting_));
  }
  if (closed_because_.empty()) closed_because_ = reason;
}

bool Channel::HasLeft() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || original_ != nullptr) return false;
  for (MPI_Request* request : {&voting_, &parting_}) {
    if (*request != nullptr && !IsDone(*request)) return false;
    *request = nullptr;
  }
  if (duplicate_ != nullptr) Mpi().comm_free(&duplicate_);
  duplicate_ = nullptr;
  return true;
}

int Channel::OnFree(MPI_Comm /*comm*/, int /*key*/, void* value,
                    void* /*state*/) try {
  static_cast<Channel*>(value)->Leave("the communicator has been freed");
  return MPI_SUCCESS;
} catch (const std::exception&) {
  return MPI_ERR_OTHER;
}

int Channel::OnFinalize(MPI_Comm /*comm*/, int /*key*/, void* /*value*/,
                        void* /*state*/) try {
  Registry& registry = TheRegistry();
  const std::scoped_lock lock(registry.mutex);
  for (const auto& channel : registry.channels) {
    channel->Leave("MPI has been finalised");
  }
  for (const auto& channel : registry.channels) {
    WaitUntil([&] { return channel->HasLeft(); }, /*may_sleep=*/true);
  }
  return MPI_SUCCESS;
} catch (const std::exception&) {
  return MPI_ERR_OTHER;
}

}  // namespace edgefold::internal
