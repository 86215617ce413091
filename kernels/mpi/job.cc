#include "kernels/mpi/job.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>

#include "kernels/errors.h"
#include "kernels/mpi/launcher.h"
#include "kernels/mpi/library.h"

namespace edgefold::internal {
namespace {

// Its value is the rank's process id, a space, and its RankIdentity.
constexpr const char* kClaimVariable = "EDGEFOLD_RANK_PROCESS";

bool forked = false;
[[maybe_unused]] const int kForkHook =
    pthread_atfork(nullptr, nullptr, [] { forked = true; });

std::atomic<bool> became_worker = false;

std::string OwnClaim() { return Concat(getpid(), " ", RankIdentity()); }

// A rank that calls exec inherits its own claim, and is still the rank.
bool InheritsClaim() {
  const char* claim = std::getenv(kClaimVariable);
  return claim != nullptr && claim != OwnClaim() &&
         std::string_view(claim).ends_with(" " + RankIdentity());
}

bool IsWorker() {
  static const bool kInheritsClaim = InheritsClaim();
  return (forked || became_worker || kInheritsClaim) && HasMpiLauncher();
}

bool IsForAnotherThread(const MpiLibrary& mpi) {
  int level = 0;
  mpi.Check(mpi.query_thread(&level));
  if (level >= MPI_THREAD_SERIALIZED) return false;
  int is_main = 0;
  mpi.Check(mpi.is_thread_main(&is_main));
  return is_main == 0;
}

int WorldSize(const MpiLibrary& mpi) {
  int size = 0;
  mpi.Check(mpi.comm_size(mpi.world, &size));
  return size;
}

// MPI_Finalize waits for every rank, so a failing rank exits without calling
// it. The launcher then ends the others.
void FinalizeAtExit(int status, void* /*unused*/) {
  if (status == 0 && !forked && !Mpi().IsFinalized()) Mpi().finalize();
}

}  // namespace

bool IsInJob() { return HasMpiLauncher() || HasCopies() || IsMpiRunning(); }

std::optional<std::pair<std::string, std::string>> ClaimRank() {
  if (!HasMpiLauncher() || IsWorker()) return std::nullopt;
  const std::string claim = OwnClaim();
  setenv(kClaimVariable, claim.c_str(), /*replace=*/1);
  return std::pair(kClaimVariable, claim);
}

void BecomeWorker() { became_worker = true; }

bool JoinJob() {
  // This comes before loading MPI, whose absence would be the lesser fault.
  if (!IsMpiRunning()) CheckCopiesCanJoin();
  const MpiLibrary& mpi = Mpi();
  CheckMpiIsUsable();
  const bool starts = !mpi.IsInitialized();
  if (starts) {
    ClaimRank();
    // Compiled programs and backward passes call from threads of their own.
    int provided = 0;
    mpi.Check(
        mpi.init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided));
    on_exit(FinalizeAtExit, nullptr);
  }
  if (WorldSize(mpi) == 1) CheckNoCopies();
  return starts;
}

bool IsMpiRunning() {
  const MpiLibrary* mpi = LoadedMpi();
  return mpi != nullptr && mpi->IsInitialized() && !mpi->IsFinalized();
}

std::string_view ObstacleToMpi() {
  if (IsWorker()) {
    return forked ? "a collective cannot be called in a forked child of a "
                    "rank; call it in the rank itself"
                  : "a collective cannot be called in a worker process that a "
                    "rank has started; call it in the rank itself, and if the "
                    "parent is only a wrapper script, do not import "
                    "edgefold.mpi or mpi4py there";
  }
  if (IsMpiRunning() && IsForAnotherThread(Mpi())) {
    return "MPI was started at the thread level 'funneled' or 'single', so "
           "only the thread that started it may call a collective, but this is "
           "another thread, perhaps one that runs compiled code or a backward "
           "pass; start MPI with MPI_THREAD_MULTIPLE, as mpi4py does unless "
           "mpi4py.rc.thread_level or mpi4py.rc.threads is changed";
  }
  return {};
}

void CheckMpiIsUsable() {
  if (const std::string_view obstacle = ObstacleToMpi(); !obstacle.empty()) {
    Fail<std::runtime_error>(obstacle);
  }
  if (forked) {
    Fail<std::runtime_error>("MPI cannot be used in a forked child of a rank");
  }
  if (Mpi().IsFinalized()) {
    Fail<std::runtime_error>("MPI has been finalised, and cannot be used");
  }
}

void AbortJob(int status) {
  if (!forked && !IsWorker() && IsMpiRunning() && WorldSize(Mpi()) > 1) {
    Mpi().abort(Mpi().world, status);
  }
}

}  // namespace edgefold::internal
