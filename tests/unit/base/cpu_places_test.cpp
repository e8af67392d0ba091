#include "topology/cpu_places.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <vector>

namespace railmpi {
namespace {

// CPU 2 of a host with two packages, in which CPUs n and n + 4 share a core.
class PlacesOfCpus : public testing::Test {
 protected:
  PlacesOfCpus() {
    put("topology/core_siblings_list", "2-3,6-7");
    put("topology/thread_siblings_list", "2,6");
    put("node1/cpulist", "2-3,6-7");
    put("cache/index0/level", "1");
    put("cache/index0/type", "Instruction");
    put("cache/index0/shared_cpu_list", "2");
    put("cache/index1/level", "3");
    put("cache/index1/type", "Unified");
    put("cache/index1/shared_cpu_list", "0-7");
  }
  ~PlacesOfCpus() override { std::filesystem::remove_all(root_); }

  void put(const std::string& file, const char* text) const {
    const std::filesystem::path path = root_ / "sys/devices/system/cpu/cpu2" / file;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  // "-" for a set that no one part holds.
  std::string describe(const std::vector<int>& cpus) const {
    std::string text;
    for (const auto& [kind, exists, instance] : cpu_places(cpus, root_)) {
      if (exists) text += fmt::format("{}:{} ", kind, instance ? std::to_string(*instance) : "-");
    }
    return text;
  }

 private:
  std::filesystem::path root_ = testing::TempDir() + fmt::format("cpu-places-{}", getpid());
};

TEST_F(PlacesOfCpus, AreThePartsThatHoldThemAll) {
  EXPECT_EQ(describe({2}), "Machine:0 Package:2 NUMANode:2 L3Cache:0 Core:2 PU:2 ");
  EXPECT_EQ(describe({2, 6}), "Machine:0 Package:2 NUMANode:2 L3Cache:0 Core:2 PU:- ");
  EXPECT_EQ(describe({2, 4}), "Machine:0 Package:- NUMANode:- L3Cache:0 Core:- PU:- ");
}

TEST_F(PlacesOfCpus, LeaveOutWhatCannotBeRead) {
  put("node1/cpulist", "2-x");
  EXPECT_EQ(describe({2}), "Machine:0 Package:2 L3Cache:0 Core:2 PU:2 ");
  EXPECT_EQ(describe({9}), "Machine:0 PU:9 ");
}

}  // namespace
}  // namespace railmpi
