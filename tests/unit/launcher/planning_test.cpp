// From what the user typed to each rank's host and CPUs.

#include <gmock/gmock.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <set>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "launcher/hosts/binding.hpp"
#include "launcher/hosts/layout.hpp"
#include "launcher/job/agent_process.hpp"

namespace railmpi::launcher {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string read(std::string_view hostfile) {
  const Fd file(memfd_create("hosts", MFD_CLOEXEC));
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  std::ofstream(path) << hostfile;
  Words entries;
  for (const Host& host : parse_hostfile(read_text_file(path, "hostfile", 64 * kMiB), "hosts")) {
    entries.push_back(
        fmt::format("{}{}{}*{}", host.user, host.user.empty() ? "" : "@", host.name, host.slots));
  }
  return join(entries, " ");
}

TEST(Hostfile, TakesEveryUsualForm) {
  EXPECT_EQ(read("a\nb:4\nc slots=2\nMe@d:3\ne max_slots=5\nf slots=2 max-slots=9"),
            "a*1 b*4 c*2 Me@d*3 e*5 f*2");
  EXPECT_EQ(read("2001:DB8:0::1\n[2001:db8::2]:4\nme@fe80::1%Eth0 slots=2\n2001:db8:: slots=3"),
            "2001:db8::1*1 2001:db8::2*4 me@fe80::1%Eth0*2 2001:db8::*3");
}

TEST(Hostfile, ReadsUntidyFilesAsCleanOnes) {
  using namespace std::string_view_literals;
  for (const std::string_view text : {
           "\xef\xbb\xbf# cluster\r\n\r\n  A : 2 # first\r\n\tB\tSlots = 3\r\n"sv,
           "a:2\rb slots=3\r"sv,
           "a:2\nb\xc2\xa0slots=3"sv,
           "\xff\xfe"
           "a\0:\0"
           "2\0\n\0b\0:\0"
           "3\0"sv,
           "\xfe\xff\0a\0:\0"
           "2\0\n\0b\0:\0"
           "3"sv,
       }) {
    EXPECT_EQ(read(text), "a*2 b*3") << printable(text);
  }
  EXPECT_THAT(error_of([] { read("\xfe\xff\0a\0"sv); }), HasSubstr("UTF-16, but is not at byte 4"));
}

TEST(Hostfile, ErrorsGiveFileAndLine) {
  for (const char* bad : {"b:0", "b:", "b:x", "b:2 slots=2", "b slots=-1", "b c", "b 4", "-b",
                          "-l@b", "@b", "b;c", "b$(c)", "b\x1b", "[::1", "[::1]4", "b:1:2", ":4"}) {
    EXPECT_THAT(error_of([&] { read(fmt::format("a\r\n\r\n{}\r\n", bad)); }),
                testing::StartsWith("hosts:3: "))
        << bad;
  }
  EXPECT_EQ(error_of([] { read("a slot=2"); }), "hosts:1: unknown key 'slot'; did you mean slots?");
  EXPECT_EQ(error_of([] { read("# nothing\n"); }), "the hostfile 'hosts' names no host");
}

CommandLine parse(std::string_view typed) {
  const auto words = split_words(typed);
  return parse_command_line(Words(words.begin(), words.end()), {});
}

TEST(CommandLine, OptionsEndAtTheProgram) {
  const CommandLine line = parse("-np 2 --transport=tcp -wdir /d --report a -n 3 : -x A=b -- -b");
  ASSERT_EQ(line.segments.size(), 2);
  EXPECT_EQ(line.segments[0].ranks, 2);
  EXPECT_EQ(line.segments[0].directory, "/d");
  EXPECT_EQ(line.segments[0].command, (Words{"a", "-n", "3"}));
  EXPECT_EQ(line.segments[1].variables, Words{"A=b"});
  EXPECT_EQ(line.segments[1].command, Words{"-b"});
  EXPECT_TRUE(line.settings.report);
  EXPECT_EQ(line.rank_variables, Words{"RAILMPI_TRANSPORT=tcp"});
}

TEST(CommandLine, MistakesNameTheirCause) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"", "no program to run"},
      {"a :", "no program to run after ':'"},
      {"-n", "-n needs a value"},
      {"--report-file -n 2 a", "--report-file needs a value"},
      {"-n 0 a", "not '0'"},
      {"-n a", "not 'a'"},
      {"--hostfle=f a", "unknown option '--hostfle'; did you mean --hostfile?"},
      {"--host , a", "--host names no host"},
      {"--host=-oProxyCommand a", "is not a host"},
      {"-x =b a", "-x needs NAME"},
      {"--bind-to none --cpus-per-rank 2 a", "cannot go with"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT(error_of([&] { parse(bad.first); }), HasSubstr(bad.second));
  }
}

TEST(CommandLine, HintsOnceAtOptionsAfterTheProgram) {
  EXPECT_THAT(parse("a --report -n 4").remarks, testing::ElementsAre(HasSubstr("'--report'")));
  EXPECT_EQ(parse("a -n 4").remarks.size(), 1);
  for (const char* meant :
       {"-n 2 a -n 4", "echo -n hello", "sh -x script", "a --help", "a -- -n 4"}) {
    EXPECT_EQ(parse(meant).remarks, Words{}) << meant;
  }
}

Layout layout_of(std::string_view typed) {
  return lay_out(parse(typed).segments, {}, {"Here", [] { return 3; }, [] { return "me"; }});
}

std::string hosts_of_ranks(std::string_view typed) {
  const Layout layout = layout_of(typed);
  Words names;
  for (const int host : layout.host_of_rank) names.push_back(layout.hosts[host].name);
  return join(names, " ");
}

TEST(Layout, FillsSlotsInOrderAndWrapsRound) {
  EXPECT_EQ(hosts_of_ranks("p"), "Here Here Here");
  EXPECT_EQ(hosts_of_ranks("--host a,b -n 2 p"), "a b");
  EXPECT_EQ(hosts_of_ranks("--host a,b:2 p"), "a b b");
  EXPECT_EQ(hosts_of_ranks("--host a,b:2 -n 5 p"), "a b b a b");
  EXPECT_EQ(hosts_of_ranks("--host a,b,A p"), "a a b");
  EXPECT_EQ(hosts_of_ranks("--host n.east,n.west p"), "n.east n.west");
}

TEST(Layout, LaterProgramsGoOnInTheFirstListUnlessTheyHaveTheirOwn) {
  EXPECT_EQ(hosts_of_ranks("--host a,b:2 -n 1 p : -n 2 q : r"), "a b b a");
  EXPECT_EQ(hosts_of_ranks("--host a p : --host b:2,a q"), "a b b a");
  EXPECT_EQ(hosts_of_ranks("p : q"), "Here Here");
}

TEST(Layout, LeavesOutHostsWithoutARank) {
  const Layout layout = layout_of("--host a:2,localhost:6 -n 2 p");
  EXPECT_EQ(layout.hosts.size(), 1);
  EXPECT_EQ(layout.local_host, std::nullopt);
  EXPECT_EQ(layout.universe_size, 8);
}

TEST(Layout, AllNamesOfThisHostAreOne) {
  const Layout layout = layout_of("--host a,localhost,HERE,me@127.0.0.1,::1,here.far p");
  EXPECT_EQ(layout.host_of_rank, (std::vector{0, 1, 1, 1, 1, 2}));
  EXPECT_EQ(layout.local_host, 1);
  EXPECT_EQ(layout_of("--host you@localhost p").local_host, std::nullopt);
}

TEST(Layout, RefusesWhatCannotBe) {
  EXPECT_THAT(error_of([] { layout_of("--host me@a,you@a p"); }), HasSubstr("two users"));
  EXPECT_THAT(error_of([] { layout_of("-n 20000 p"); }), HasSubstr("at most 16384 ranks"));
}

// Numbered as Linux does: the second thread of each core comes after all the first.
std::vector<Cpu> machine(int domains, int cores_each, int threads) {
  std::vector<Cpu> cpus;
  const int cores = domains * cores_each;
  for (int core = 0; core < cores; ++core) {
    for (int thread = 0; thread < threads; ++thread) {
      cpus.push_back({(thread * cores) + core, core, core / cores_each, core / cores_each / 2});
    }
  }
  return cpus;
}

Bindings bindings_of(const std::vector<Cpu>& cpus, int ranks, std::string_view options = "") {
  const Pinning pinning = parse(fmt::format("{} p", options)).segments.front().pinning;
  return plan_bindings(cpus, std::vector(ranks, &pinning));
}

std::string bound(const std::vector<Cpu>& cpus, int ranks, std::string_view options = "") {
  Words lists;
  for (const auto& set : bindings_of(cpus, ranks, options).cpus_of_rank) {
    lists.push_back(set.empty() ? "any" : ranges_text(set));
  }
  return join(lists, " ");
}

TEST(Binding, DividesCoresEvenlyWithinNumaDomains) {
  EXPECT_EQ(bound(machine(2, 4, 1), 4), "0-1 2-3 4-5 6-7");
  EXPECT_EQ(bound(machine(2, 4, 1), 3), "0-1 2-3 4-7");
  EXPECT_EQ(bound(machine(4, 2, 1), 2), "0-3 4-7");
  EXPECT_EQ(bound(machine(1, 4, 2), 2), "0-1,4-5 2-3,6-7");
}

TEST(Binding, LeavesRanksUnboundWhenTheyOutnumberTheCores) {
  EXPECT_EQ(bound(machine(1, 2, 2), 3), "any any any");
}

TEST(Binding, ObeysTheUser) {
  const std::vector<Cpu> cpus = machine(4, 2, 2);
  EXPECT_EQ(bound(cpus, 2, "--bind-to none"), "any any");
  EXPECT_EQ(bound(cpus, 2, "--bind-to core"), "0,8 2,10");
  EXPECT_EQ(bound(cpus, 2, "--bind-to hwthread"), "0 2");
  EXPECT_EQ(bound(cpus, 2, "--bind-to numa"), "0-1,8-9 2-3,10-11");
  EXPECT_EQ(bound(cpus, 2, "--bind-to package"), "0-3,8-11 4-7,12-15");
  EXPECT_EQ(bound(cpus, 2, "--cpus-per-rank 3"), "0-2,8-10 3-5,11-13");
  EXPECT_EQ(bound(machine(1, 2, 1), 3, "--bind-to core"), "0 1 0");
  EXPECT_FALSE(bindings_of(cpus, 3, "--cpus-per-rank 3").warnings.empty());
  EXPECT_THROW(bound(cpus, 1, "--cpus-per-rank 9"), Error);
}

TEST(Binding, SharesNoCpuAndKeepsToOneDomainWhateverTheMask) {
  for (unsigned trial = 1; trial <= 300; ++trial) {
    std::mt19937 random(trial);
    std::vector<Cpu> cpus = machine(4, 6, 2);
    std::erase_if(cpus, [&](const Cpu& cpu) { return cpu.id != 0 && random() % 3 == 0; });
    const int ranks = 1 + static_cast<int>(random() % count_parts(cpus, Part::kCore));
    std::multiset<int> allowed;
    for (const Cpu& cpu : cpus) allowed.insert(cpu.id);
    std::multiset<int> given;
    for (const auto& set : bindings_of(cpus, ranks).cpus_of_rank) {
      ASSERT_FALSE(set.empty()) << "trial " << trial;
      given.insert(set.begin(), set.end());
      const auto in_first_domain = [&](int id) { return id % 24 / 6 == set.front() % 24 / 6; };
      ASSERT_TRUE(ranks < 4 || std::all_of(set.begin(), set.end(), in_first_domain))
          << "trial " << trial;
    }
    ASSERT_TRUE(std::includes(allowed.begin(), allowed.end(), given.begin(), given.end()))
        << "trial " << trial;
  }
}

TEST(Ssh, OnlyOpenSshGetsOurOptionsAndAfterTheUsers) {
  EXPECT_EQ(ssh_command("rsh  'a b' \"it's\""), (Words{"rsh", "a b", "it's"}));
  EXPECT_THAT(join(ssh_command("/bin/ssh -p 2"), " "),
              testing::StartsWith("/bin/ssh -p 2 -o BatchMode=yes -o ConnectTimeout="));
  EXPECT_EQ(ssh_command(R"(rsh a\ b '$c;d')"), (Words{"rsh", "a b", "$c;d"}));
  for (const char* cut_short : {"ssh 'a", " "}) {
    EXPECT_THAT(error_of([&] { ssh_command(cut_short); }), HasSubstr("not a whole command"));
  }
  EXPECT_EQ(ssh_command("rsh\n-x\n"), (Words{"rsh", "-x"}));
  EXPECT_THAT(error_of([] { ssh_command("ssh -i $RAILMPI_NO_SUCH_KEY"); }),
              HasSubstr("is not set"));
  for (const char* two : {"ssh; true", "ssh $(true)"}) {
    EXPECT_THAT(error_of([&] { ssh_command(two); }), HasSubstr("must be one command"));
  }
}

}  // namespace
}  // namespace railmpi::launcher
