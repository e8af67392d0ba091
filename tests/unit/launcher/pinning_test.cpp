// From other launchers' options and variables to each rank's CPUs, on hosts that are made up.

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "launcher/hosts/binding.hpp"
#include "launcher/options/command_line.hpp"

namespace railmpi::launcher {
namespace {

// Two packages, each with two NUMA domains and L3 caches of `cores_each` cores. A core's two
// threads have neighbouring numbers, unless `as_linux`: then all first threads come first.
std::vector<Cpu> made_up_host(int cores_each = 2, bool as_linux = false) {
  std::vector<Cpu> cpus;
  for (int core = 0; core < 4 * cores_each; ++core) {
    for (int thread = 0; thread < 2; ++thread) {
      const int id = as_linux ? (thread * 4 * cores_each) + core : (2 * core) + thread;
      const int domain = core / cores_each;
      cpus.push_back({id, core, domain, domain / 2, core, core, domain});
    }
  }
  return cpus;
}

std::string cpus_for(std::string_view typed, const std::vector<Cpu>& host = made_up_host(),
                     Family family = Family::kOwn) {
  const auto words = split_words(typed);
  std::vector<std::string> arguments(words.begin(), words.end());
  arguments.emplace_back("p");
  try {
    std::vector<Pinning> sent;
    for (const Segment& segment : parse_command_line(arguments, {}, family).segments) {
      ByteWriter writer;
      segment.pinning.pack(writer);
      ByteReader reader(writer.view());
      sent.insert(sent.end(), segment.ranks.value_or(1), Pinning::unpack(reader));
    }
    std::vector<const Pinning*> pinnings;
    for (const Pinning& pinning : sent) pinnings.push_back(&pinning);
    const Bindings bindings = plan_bindings(host, pinnings);
    std::vector<std::string> lists;
    for (const auto& set : bindings.cpus_of_rank) {
      lists.push_back(set.empty() ? "any" : ranges_text(set));
    }
    return join(lists, " ") + (bindings.warnings.empty() ? "" : " with a warning");
  } catch (const Error& error) {
    return error.what();
  }
}

using PinningCases = std::initializer_list<std::pair<const char*, const char*>>;

// These are what Open MPI 4.1 gives on the same topology, and Open MPI 5 for the last.
TEST(Pinning, IsOpenMpis) {
  for (const auto& [typed, cpus] : PinningCases{
           {"-n 4 --map-by socket --bind-to core", "0-1 8-9 2-3 10-11"},
           {"-n 4 --map-by socket", "0-7 8-15 0-7 8-15"},
           {"-n 4 --map-by ppr:2:socket --bind-to core", "0-1 2-3 8-9 10-11"},
           {"-n 4 --map-by ppr:2:socket", "0-3 4-7 8-11 12-15"},
           {"-n 4 --map-by socket:PE=2", "0-3 8-11 4-7 12-15"},
           {"-n 4 --map-by socket --rank-by core --bind-to core", "0-1 2-3 8-9 10-11"},
           {"-n 4 --map-by socket --rank-by slot --bind-to core", "0-1 8-9 2-3 10-11"},
           {"-n 4 --map-by core", "0-1 2-3 4-5 6-7"},
           {"-n 4 --bind-to l3cache", "0-3 4-7 8-11 12-15"},
           {"-n 4 --map-by slot --bind-to socket", "0-7 8-15 0-7 8-15"},
           {"-n 4 --map-by node --bind-to core", "0-1 2-3 4-5 6-7"},
           {"-n 3 --map-by pe-list=5,2,3:ordered", "10-11 4-5 6-7"},
       }) {
    EXPECT_EQ(cpus_for(typed), cpus) << typed;
  }
}

// These are what Hydra 4.0 gives on the same topology.
TEST(Pinning, IsHydrasUnderItsName) {
  for (const auto& [typed, cpus] : PinningCases{
           {"-n 4 -bind-to core -map-by socket", "0-1 8-9 2-3 10-11"},
           {"-n 4 -bind-to numa", "0-3 4-7 8-11 12-15"},
           {"-n 4 -bind-to core:2", "0-3 4-7 8-11 12-15"},
           {"-n 4 -bind-to core", "0-1 2-3 4-5 6-7"},
           {"-n 4 -bind-to socket", "0-7 8-15 0-7 8-15"},
           {"-n 2 -bind-to numa:2", "0-7 8-15"},
           {"-n 3 -bind-to core -map-by core:3", "0-1 6-7 12-13"},
           {"-n 3 -bind-to user:0+2,5", "0,2 5 0,2"},
       }) {
    EXPECT_EQ(cpus_for(typed, made_up_host(), Family::kHydra), cpus) << typed;
  }
  EXPECT_EQ(cpus_for("-n 4 -bind-to core"), "0-1 4-5 8-9 12-13");
}

TEST(Pinning, FollowsListsAndCaches) {
  for (const auto& [typed, cpus] : PinningCases{
           {"-n 2 --cpu-set 2,3,5", "4-7,10-11 4-7,10-11"},
           {"-n 2 --cpu-set 2-3 --bind-to none", "4-7 4-7"},
           {"-n 2 --cpu-set 6,7 --bind-to core", "12-13 14-15"},
           {"-n 2 --cpu-set 3,9 --use-hwthread-cpus", "3 9"},
           {"-n 2 --cpu-list 5,2 --bind-to cpu-list:ordered", "10-11 4-5"},
           {"-n 1 --cpu-set 7,8", "14-15 with a warning"},
           {"-n 4 --map-by ppr:1:l3cache:PE=1", "0-1 4-5 8-9 12-13"},
           {"-n 4 --map-by ppr:2:socket:PE=1 --rank-by socket", "0-1 8-9 2-3 10-11"},
           {"-n 2 --map-by core:PE=3", "0-5 6-11"},
           {"-n 8 --use-hwthread-cpus --bind-to core", "0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15"},
           {"-n 3 --map-by hwthread", "0 1 2"},
           {"-n 9 --map-by core", "any any any any any any any any any"},
           {"-n 1 --map-by slot:PE=2 p : -n 2 --map-by slot:PE=1", "0-3 4-5 6-7"},
       }) {
    EXPECT_EQ(cpus_for(typed), cpus) << typed;
  }
  EXPECT_THAT(cpus_for("--cpu-set 8"), testing::HasSubstr("may use 8 cores in 2 package(s)"));
}

TEST(Pinning, FollowsTheVariablesOfIntelMpiAndMvapich) {
  for (const auto& [typed, cpus] : PinningCases{
           {"-n 2 -genv I_MPI_PIN_DOMAIN=[0x2,0x101]", "1 0,8"},
           {"-n 4 -genv I_MPI_PIN_DOMAIN socket", "0-3,8-11 0-3,8-11 4-7,12-15 4-7,12-15"},
           {"-n 2 -genv I_MPI_PIN_DOMAIN cache3", "0-1,8-9 2-3,10-11"},
           {"-n 2 -x I_MPI_PIN_DOMAIN=4:compact", "0-1,8-9 2-3,10-11"},
           {"-n 2 -x I_MPI_PIN_DOMAIN=4:platform", "0-3 4-7"},
           {"-n 2 -x I_MPI_PIN_DOMAIN=2:scatter", "0,4 1,5"},
           {"-n 1 -x I_MPI_PIN_DOMAIN=99", "0-15"},
           {"-n 2 -x I_MPI_PIN_DOMAIN=2 -x I_MPI_PIN_CELL=core", "0-1,8-9 2-3,10-11"},
           {"-n 3 -x I_MPI_PIN_DOMAIN=core -x I_MPI_PIN_ORDER=compact", "0,8 1,9 2,10"},
           {"-n 4 -x I_MPI_PIN_DOMAIN=core -x I_MPI_PIN_ORDER=scatter", "0,8 4,12 1,9 5,13"},
           {"-n 4 -x I_MPI_PIN_PROCESSOR_LIST=9,2-3", "9 2 3 9"},
           {"-n 2 -x I_MPI_PIN_PROCESSOR_LIST=99,2", "2 2 with a warning"},
           {"-n 2 -x I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter", "0,8 4,12"},
           {"-n 1 -x I_MPI_PIN_DOMAIN=node -x I_MPI_PIN_PROCESSOR_LIST=1", "0-15"},
           {"-n 1 -x I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0-7", "8-15"},
           {"-n 1 -x I_MPI_PIN=off -x I_MPI_PIN_DOMAIN=core", "any"},
           {"-n 1 --bind-to core -x I_MPI_PIN_DOMAIN=[f]", "0,8"},
           {"-env I_MPI_PIN_PROCESSOR_LIST 3 p : -env I_MPI_PIN_PROCESSOR_LIST 1", "3 1"},
           {"-env I_MPI_PIN_DOMAIN [0xfff] p :", "0-11 12-15"},
           {"-n 2 -binding domain=4:platform;pin=on", "0-3 4-7"},
           {"-n 2 -x MV2_CPU_MAPPING=0,1:4-6", "0-1 4-6"},
           {"-n 2 -x MVP_CPU_BINDING_LEVEL=socket", "0-3,8-11 4-7,12-15"},
           {"-n 1 -x MV2_ENABLE_AFFINITY=0", "any"},
           {"-n 2 --depth 3 --cpu-bind depth", "0-2 3-5"},
           {"-n 2 --cpu-bind list:1-2:7 -d 4", "1-2 7"},
       }) {
    EXPECT_EQ(cpus_for(typed, made_up_host(2, true)), cpus) << typed;
  }
}

TEST(Pinning, ReadsTheSlotsOfARankFile) {
  const std::vector<Cpu> host = made_up_host(32, true);
  const auto cpus = [&](std::string_view text, CpuList::Numbers numbers = {}) {
    return ranges_text(cpus_in_list(host, CpuList::parse(text, numbers), Part::kCore));
  };
  EXPECT_EQ(cpus("1:0-2"), "64-66,192-194");
  EXPECT_EQ(cpus("0:0,2;1:63"), "0,2,127-128,130,255");
  EXPECT_EQ(cpus("1:*"), "64-127,192-255");
  EXPECT_EQ(cpus("0-1:1"), "1,65,129,193");
  EXPECT_EQ(cpus("130", CpuList::Numbers::kKernelCores), "2,130");
  for (const char* missing : {"2:0", "0:64", "127-128"}) EXPECT_THROW(cpus(missing), Error);
}

}  // namespace
}  // namespace railmpi::launcher
