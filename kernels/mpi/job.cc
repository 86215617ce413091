#include "kernels/mpi/job.h"

#include <pthread.h>

#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "kernels/errors.h"
#include "kernels/mpi/library.h"

namespace edgefold::internal {
namespace {

bool forked = false;
[[maybe_unused]] const int kForkHook =
    pthread_atfork(nullptr, nullptr, [] { forked = true; });

bool IsSet(const char* name) { return std::getenv(name) != nullptr; }

int64_t Count(const char* name) {
  const char* setting = std::getenv(name);
  return setting == nullptr ? 0 : std::strtol(setting, nullptr, 10);
}

// Returns the launcher's count of ranks, or 0. MPICH and its kin set PMI_SIZE.
int64_t LaunchedRanks() {
  const int64_t ranks = Count("OMPI_COMM_WORLD_SIZE");
  return ranks > 0 ? ranks : Count("PMI_SIZE");
}

void RefuseOtherLauncher() {
  if (Count("PMI_SIZE") > 1 && !IsSet("OMPI_COMM_WORLD_SIZE") &&
      !IsSet("PMIX_RANK") && !IsSet("SLURM_STEP_ID")) {
    Fail<std::runtime_error>(
        "edgefold needs Open MPI, but the program was started by the launcher ",
        "of another MPI, such as MPICH or Intel MPI (PMI_SIZE is set); start ",
        "it with Open MPI's mpirun");
  }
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

bool IsInJob() {
  if (LaunchedRanks() > 0 || IsSet("PMIX_RANK")) return true;
  const MpiLibrary* mpi = LoadedMpi();
  return mpi != nullptr && mpi->IsInitialized() && !mpi->IsFinalized();
}

bool JoinJob() {
  const MpiLibrary& mpi = Mpi();
  CheckMpiIsUsable();
  const bool starts = !mpi.IsInitialized();
  if (starts) {
    RefuseOtherLauncher();
    // Compiled programs and backward passes call from threads of their own.
    int provided = 0;
    mpi.Check(
        mpi.init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided));
    on_exit(FinalizeAtExit, nullptr);
  }
  if (LaunchedRanks() > 1 && WorldSize(mpi) == 1) {
    Fail<std::runtime_error>(
        LaunchedRanks(), " ranks were launched, but the MPI library sees only ",
        "this one, so the launcher belongs to another MPI; start the program ",
        "with the mpirun of the Open MPI in its environment");
  }
  return starts;
}

void CheckMpiIsUsable() {
  if (forked) {
    Fail<std::runtime_error>("MPI cannot be used in a forked child of a rank");
  }
  if (Mpi().IsFinalized()) {
    Fail<std::runtime_error>("MPI has been finalised, and cannot be used");
  }
}

void AbortJob(int status) {
  const MpiLibrary* mpi = forked ? nullptr : LoadedMpi();
  if (mpi != nullptr && mpi->IsInitialized() && !mpi->IsFinalized() &&
      WorldSize(*mpi) > 1) {
    mpi->abort(mpi->world, status);
  }
}

}  // namespace edgefold::internal
