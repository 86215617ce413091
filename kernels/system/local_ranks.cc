#include "kernels/system/local_ranks.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

#include "kernels/system/cgroups.h"

namespace edgefold::internal {
namespace {

std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// The number with which `text` starts, or 0. Any two can be multiplied.
int64_t Count(const std::string& text) {
  return std::clamp<int64_t>(std::strtol(text.c_str(), nullptr, 10), 0,
                             INT32_MAX);
}

std::ifstream ProcessFile(pid_t process, const char* name) {
  return std::ifstream("/proc/" + std::to_string(process) + "/" + name);
}

bool WasStartedWith(pid_t process, const std::string& wanted) {
  std::ifstream file = ProcessFile(process, "environ");
  for (std::string entry; std::getline(file, entry, '\0');) {
    if (entry == wanted) return true;
  }
  return false;
}

// Returns 0 if the parent cannot be seen.
pid_t ParentOf(pid_t process) {
  std::ifstream file = ProcessFile(process, "status");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("PPid:")) return std::stoi(line.substr(5));
  }
  return 0;
}

// Slurm lists the tasks of every machine: "2(x3),1" means 2, 2, 2 and 1.
int64_t SlurmTasksHere() {
  std::istringstream groups(Setting("SLURM_STEP_TASKS_PER_NODE"));
  int64_t machine = Count(Setting("SLURM_NODEID"));
  for (std::string group; std::getline(groups, group, ',');) {
    const size_t times = group.find('x');
    machine -= times == std::string::npos ? 1 : Count(group.substr(times + 1));
    if (machine < 0) return Count(group);
  }
  return 0;
}

// Returns 0 if Slurm does not say. Its daemon's own CPUs would be no guide,
// since the machine may be running other jobs.
int64_t SlurmCpusHere(int64_t tasks) {
  const int64_t each = Count(Setting("SLURM_CPUS_PER_TASK"));
  return each > 0 ? each * tasks : Count(Setting("SLURM_CPUS_ON_NODE"));
}

// The launcher may have bound this rank to some of them, alone or with others.
int64_t CpusOfLauncher(const cpu_set_t& own) {
  const std::vector<pid_t> wrappers = Wrappers();
  const pid_t launcher =
      ParentOf(wrappers.empty() ? getpid() : wrappers.back());
  cpu_set_t all;
  if (sched_getaffinity(launcher, sizeof(all), &all) != 0) CPU_ZERO(&all);
  CPU_OR(&all, &all, &own);
  return CPU_COUNT(&all);
}

}  // namespace

std::vector<pid_t> Wrappers() {
  const char* job =
      Setting("PMIX_NAMESPACE").empty() ? "SLURM_STEP_ID" : "PMIX_NAMESPACE";
  const std::string entry = std::string(job) + "=" + Setting(job);
  std::vector<pid_t> wrappers;
  for (pid_t process = getppid(); process > 0 && WasStartedWith(process, entry);
       process = ParentOf(process)) {
    wrappers.push_back(process);
  }
  return wrappers;
}

std::optional<int> CpusOfRank() {
  // Under mpirun, Slurm's variables describe only mpirun's own daemons.
  const int64_t by_mpirun = Count(Setting("OMPI_COMM_WORLD_LOCAL_SIZE"));
  const int64_t ranks = by_mpirun > 0 ? by_mpirun : SlurmTasksHere();
  cpu_set_t own;
  if (ranks <= 1 || sched_getaffinity(0, sizeof(own), &own) != 0) {
    return std::nullopt;
  }
  int64_t cpus = by_mpirun > 0 ? 0 : SlurmCpusHere(ranks);
  if (cpus == 0) cpus = CpusOfLauncher(own);
  cpus = std::min(cpus, CgroupCpuLimit().value_or(cpus));
  return static_cast<int>(
      std::clamp<int64_t>(cpus / ranks, 1, CPU_COUNT(&own)));
}

}  // namespace edgefold::internal
