#include "kernels/system/cgroups.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

namespace edgefold::internal {
namespace {

// A container may see its own group at `mount`, and yet be told the host's name
// for it, as in /docker/3f2a/worker. This drops the part that it cannot see.
std::string VisiblePart(const std::string& mount, std::string group) {
  while (!group.empty()) {
    const size_t end = std::min(group.find('/', 1), group.size());
    if (access((mount + group.substr(0, end)).c_str(), F_OK) == 0) break;
    group.erase(0, end);
  }
  return group;
}

// The folders of the process's groups for `controller`, and of those above.
std::vector<std::string> Folders(const std::string& root,
                                 const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is like "4:cpu,cpuacct:/a/b", or in version 2 like "0::/a/b".
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') &&
         std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    std::string mount = root + "/sys/fs/cgroup";
    if (!controllers.empty()) {
      const std::string list = "," + controllers + ",";
      if (list.find("," + controller + ",") == std::string::npos) continue;
      mount += '/';
      const bool has_own_folder =
          access((mount + controller).c_str(), F_OK) == 0;
      mount += has_own_folder ? controller : controllers;
    }
    if (!group.starts_with('/')) continue;
    for (group = VisiblePart(mount, group); !group.empty();
         group.erase(group.rfind('/'))) {
      folders.push_back(mount + group);
    }
    folders.push_back(mount);
  }
  return folders;
}

// A file's number at `position`. It is 0 if the file is absent or says "max".
int64_t Read(const std::string& path, int position = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  for (int i = 0; i <= position; ++i) file >> number;
  return file ? number : 0;
}

// Version 1 writes -1 for no limit.
void Lower(std::optional<int64_t>& least, int64_t limit) {
  if (limit > 0) least = std::min(least.value_or(limit), limit);
}

int64_t Cpus(int64_t quota, int64_t period) {
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

}  // namespace

std::optional<int64_t> CgroupCpuLimit(const std::string& root) {
  std::optional<int64_t> least;
  for (const std::string& folder : Folders(root, "cpu")) {
    Lower(least, Cpus(Read(folder + "/cpu.max"), Read(folder + "/cpu.max", 1)));
    Lower(least, Cpus(Read(folder + "/cpu.cfs_quota_us"),
                      Read(folder + "/cpu.cfs_period_us")));
  }
  return least;
}

std::optional<int64_t> CgroupMemoryLimit(const std::string& root) {
  std::optional<int64_t> least;
  for (const std::string& folder : Folders(root, "memory")) {
    for (const char* name :
         {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
      Lower(least, Read(folder + name));
    }
  }
  return least;
}

}  // namespace edgefold::internal
