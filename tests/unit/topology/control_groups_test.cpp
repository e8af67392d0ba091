#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "memory/memory_left.hpp"
#include "topology/cpu_quota.hpp"

namespace railmpi {
namespace {

class ControlGroups : public testing::Test {
 protected:
  ~ControlGroups() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }
  std::optional<double> quota() const { return cpu_quota(root_); }
  std::size_t memory() const { return memory_left(root_); }

 private:
  std::string root_ = testing::TempDir() + "control-groups-" + std::to_string(getpid());
};

using CpuQuota = ControlGroups;
using MemoryLeft = ControlGroups;

TEST_F(CpuQuota, IsTheLeastOfAllAncestors) {
  write("/proc/self/cgroup", "0::/slurm/job/step\n");
  write("/sys/fs/cgroup/slurm/job/step/cpu.max", "max 100000\n");
  write("/sys/fs/cgroup/slurm/job/cpu.max", "150000 100000\n");
  write("/sys/fs/cgroup/cpu.max", "400000 100000\n");
  EXPECT_EQ(quota(), 1.5);
}

TEST_F(CpuQuota, IsFoundInAContainerUnderVersionOne) {
  write("/proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota(), 2.0);
}

TEST_F(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(quota(), std::nullopt);
  write("/proc/self/cgroup", "1:cpu:/\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(MemoryLeft, IsTheLeastOfTheHostAndAllAncestorsWithThePageCacheAsFree) {
  write("/proc/meminfo", "MemFree: 1 kB\nMemAvailable:    8 kB\n");
  write("/proc/self/cgroup", "0::/job/step\n");
  write("/sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(memory(), 8192);
  write("/sys/fs/cgroup/job/memory.max", "5000\n");
  write("/sys/fs/cgroup/job/memory.current", "4000\n");
  write("/sys/fs/cgroup/job/memory.stat", "file 900\ninactive_file 200\nactive_file 30\n");
  EXPECT_EQ(memory(), 1230);
}

TEST_F(MemoryLeft, IsNoneInAGroupOverItsLimitUnderVersionOne) {
  write("/proc/self/cgroup", "4:memory:/job\n");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
  write("/sys/fs/cgroup/memory/job/memory.usage_in_bytes", "5100\n");
  EXPECT_EQ(memory(), 0);
  write("/sys/fs/cgroup/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 300\n");
  EXPECT_EQ(memory(), 200);
}

}  // namespace
}  // namespace railmpi
