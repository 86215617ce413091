#include "kernels/mpi/launcher.h"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

struct Launcher {
  const char* count_variable;
  const char* name;
};

constexpr const char* kAnotherMpi =
    "the launcher of another MPI, such as MPICH, Intel MPI or MVAPICH";
constexpr Launcher kMpirun = {"OMPI_COMM_WORLD_SIZE",
                              "the mpirun of another MPI installation"};
constexpr Launcher kTorchrun = {"WORLD_SIZE",
                                "torchrun, or a similar launcher"};
// SLURM_NTASKS is not here, since a batch script has it but runs only once.
constexpr Launcher kOtherLaunchers[] = {{"MV2_COMM_WORLD_SIZE", kAnotherMpi},
                                        {"PMI_SIZE", kAnotherMpi},
                                        {"MPI_LOCALNRANKS", kAnotherMpi},
                                        {"HOROVOD_SIZE", "horovodrun"},
                                        kTorchrun,
                                        {"SLURM_STEP_NUM_TASKS", "srun"}};

std::string_view Setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Returns -1 unless the setting starts with a number.
int64_t Number(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr) return -1;
  char* end = nullptr;
  const int64_t number = std::strtol(text, &end, 10);
  return end == text ? -1 : number;
}

// The first of the settings that is at least `least`, or -1.
int64_t FirstNumber(std::initializer_list<const char*> names, int64_t least) {
  for (const char* name : names) {
    if (const int64_t number = Number(name); number >= least) return number;
  }
  return -1;
}

// Open MPI may crash if it is given a rank but no server. Each version of the
// protocol has its own variable for the server.
bool HasPmixServer() {
  if (Number("PMIX_RANK") < 0) return false;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with("PMIX_SERVER_URI")) return true;
  }
  return false;
}

// The launcher that started several copies, or null. The others' variables mean
// nothing under mpirun, which itself uses srun to reach a cluster's machines.
const Launcher* LauncherOfCopies() {
  if (const int64_t ranks = Number(kMpirun.count_variable); ranks > 0) {
    return ranks > 1 ? &kMpirun : nullptr;
  }
  for (const Launcher& launcher : kOtherLaunchers) {
    if (Number(launcher.count_variable) > 1) return &launcher;
  }
  return nullptr;
}

[[noreturn]] void Refuse(const Launcher& launcher) {
  const char* variable = launcher.count_variable;
  Fail<std::runtime_error>(
      variable, "=", Setting(variable), " says that several copies of this ",
      "program were started by ", launcher.name, ", but Open MPI cannot join ",
      "them, so each would train its own model; start the program with Open ",
      "MPI's `mpirun -n N python ...`, or under Slurm with `srun --mpi=pmix`; ",
      "to run it as a single rank, unset ", variable);
}

}  // namespace

bool HasMpiLauncher() {
  // Open MPI 4 can be built for `srun --mpi=pmi2`.
  const bool has_slurm_pmi =
      Number("PMI_SIZE") > 1 && Number("SLURM_STEP_ID") >= 0;
  return Number(kMpirun.count_variable) > 0 || HasPmixServer() || has_slurm_pmi;
}

bool HasCopies() { return LauncherOfCopies() != nullptr; }

void CheckCopiesCanJoin() {
  if (!HasMpiLauncher()) CheckNoCopies();
  // If mpirun has started torchrun, its copies would all claim the same rank.
  if (!Setting("TORCHELASTIC_RUN_ID").empty() &&
      Number("LOCAL_WORLD_SIZE") > 1) {
    Refuse(kTorchrun);
  }
}

void CheckNoCopies() {
  if (const Launcher* launcher = LauncherOfCopies()) Refuse(*launcher);
}

std::optional<Place> LaunchedPlace() {
  const int64_t rank =
      FirstNumber({"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}, 0);
  const int64_t size = FirstNumber(
      {kMpirun.count_variable, "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, 1);
  if (!HasMpiLauncher() || rank < 0 || rank >= size ||
      !std::in_range<int>(size)) {
    return std::nullopt;
  }
  return Place{static_cast<int>(rank), static_cast<int>(size)};
}

std::string RankIdentity() {
  return Concat(Setting("PMIX_NAMESPACE"), "/", Setting("PMIX_RANK"), "/",
                Setting("SLURM_JOB_ID"), ".", Setting("SLURM_STEP_ID"));
}

}  // namespace edgefold::internal
