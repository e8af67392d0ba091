#include "topology/topology.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "topology/shared_topology.hpp"

namespace railmpi {
namespace {

// Two packages under one L3 cache, in which CPUs n and n + 4 share a core. "-" stands for a set
// that no one part holds.
std::string describe(const std::vector<int>& ids) {
  HostTopology host;
  for (const int id : {0, 4, 1, 5, 2, 6, 3, 7}) {
    const int core = id % 4;
    host.cpus.push_back(
        {.id = id, .core = core, .numa = core / 2, .package = core / 2, .l3_cache = 0});
  }
  std::string text;
  for (const auto& [kind, exists, instance] : HostTopology::unpack(host.pack()).places_of(ids)) {
    if (exists) text += fmt::format("{}:{} ", kind, instance ? std::to_string(*instance) : "-");
  }
  return text;
}

TEST(HostTopology, PlacesCpusInThePartsThatHoldThemAll) {
  EXPECT_EQ(describe({2}), "Machine:0 Package:1 NUMANode:1 L3Cache:0 Core:2 PU:2 ");
  EXPECT_EQ(describe({2, 6}), "Machine:0 Package:1 NUMANode:1 L3Cache:0 Core:2 PU:- ");
  EXPECT_EQ(describe({2, 4}), "Machine:0 Package:- NUMANode:- L3Cache:0 Core:- PU:- ");
  EXPECT_EQ(describe({9}), "Machine:0 ");
}

TEST(HostTopology, IsDiscoveredWithoutATraceInTheProgram) {
  unsetenv("HWLOC_PLUGINS_PATH");
  EXPECT_EQ(std::ranges::count(discover_topology().cpus, sched_getcpu(), &Cpu::id), 1);
  EXPECT_EQ(dlopen("libhwloc.so.15", RTLD_NOW | RTLD_NOLOAD), nullptr);
  EXPECT_EQ(std::getenv("HWLOC_PLUGINS_PATH"), nullptr);
}

TEST(HostTopology, IsTheSameThroughASegmentAndWithoutOne) {
  const SharedSegment segment = make_topology_segment();
  ASSERT_TRUE(segment);
  for (const int id : {segment.id, segment.id, SharedSegment().id}) {
    EXPECT_EQ(shared_topology(id).pack(), discover_topology().pack());
  }
}

}  // namespace
}  // namespace railmpi
