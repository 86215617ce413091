#include "kernels/system/cgroups.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>

namespace edgefold::internal {
namespace {

// Returns a root with this /proc/self/cgroup, and these files in
// /sys/fs/cgroup.
std::string RootWith(const std::string& groups,
                     const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "cgroups_test";
  std::filesystem::remove_all(root);
  const auto write = [](const std::filesystem::path& path,
                        const std::string& text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files)
    write(root / "sys/fs/cgroup" / name, text);
  return root;
}

TEST(CgroupsTest, AQuotaIsRoundedUp) {
  for (const auto& [text, cpus] : std::map<std::string, int>{
           {"1000 100000", 1}, {"150000 100000", 2}, {"100000 50000", 2}}) {
    EXPECT_EQ(CgroupCpuLimit(RootWith("0::/", {{"cpu.max", text}})), cpus);
  }
}

TEST(CgroupsTest, TheLeastOfTheEnclosingGroupsHolds) {
  const std::string root =
      RootWith("0::/a/b:c/d", {{"a/cpu.max", "800000 100000"},
                               {"a/b:c/cpu.max", "300000 100000"},
                               {"a/b:c/d/cpu.max", "max 100000"},
                               {"d/cpu.max", "100000 100000"},
                               {"a/memory.max", "5000000000"},
                               {"a/b:c/d/memory.max", "max"}});
  EXPECT_EQ(CgroupCpuLimit(root), 3);
  EXPECT_EQ(CgroupMemoryLimit(root), 5'000'000'000);
}

TEST(CgroupsTest, VersionOneUnderTheHostsNames) {
  for (const std::string cpu : {"cpu", "cpu,cpuacct"}) {
    const std::string root = RootWith(
        "5:cpuset:/other\n4:cpu,cpuacct:/docker/3f2a/job\n3:memory:/docker/"
        "3f2a\n0::/",
        {{cpu + "/cpu.cfs_quota_us", "-1"},
         {cpu + "/cpu.cfs_period_us", "100000"},
         {cpu + "/job/cpu.cfs_quota_us", "400000"},
         {cpu + "/job/cpu.cfs_period_us", "100000"},
         {cpu + "/other/cpu.cfs_quota_us", "100000"},
         {cpu + "/other/cpu.cfs_period_us", "100000"},
         {"memory/memory.limit_in_bytes", "4096"}});
    EXPECT_EQ(CgroupCpuLimit(root), 4);
    EXPECT_EQ(CgroupMemoryLimit(root), 4096);
  }
}

TEST(CgroupsTest, WhatCannotBeReadIsNoLimit) {
  EXPECT_EQ(CgroupCpuLimit("/absent"), std::nullopt);
  for (const char* text : {"max 100000", "", "100000", "100000 0", "words"}) {
    EXPECT_EQ(CgroupCpuLimit(RootWith("0::/", {{"cpu.max", text}})),
              std::nullopt)
        << text;
  }
  for (const char* groups : {"", "0:", "0::name"}) {
    EXPECT_EQ(CgroupMemoryLimit(RootWith(groups, {{"memory.max", "1"}})),
              std::nullopt)
        << groups;
  }
}

}  // namespace
}  // namespace edgefold::internal
