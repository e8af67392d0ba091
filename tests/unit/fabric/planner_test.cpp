#include "fabric/plan/planner.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>

#include "fabric/findings/finding_set.hpp"
#include "fabric/findings/host_list.hpp"
#include "fabric/plan/host_kinds.hpp"
#include "unit/fabric/hosts.hpp"

namespace railmpi::fabric {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Lines = std::vector<std::string>;

// Two hosts that can always fall back on TCP.
Host alpha() { return Host("alpha").nic("eno1", {"10.9.0.1/24"}); }
Host beta() { return Host("beta").nic("eno1", {"10.9.0.2/24"}); }

Lines show(const std::vector<RdmaRail>& rails) {
  Lines lines;
  for (const auto& rail : rails) {
    const auto& [a, b] = rail.ends;
    lines.push_back(fmt::format("{} {}{}{}", a.gid.to_string(), b.gid.to_string(),
                                a.gid_type == GidType::kRoceV1 ? " v1" : "",
                                rail.standby ? " standby" : ""));
  }
  return lines;
}

Lines show(const std::vector<TcpRail>& rails) {
  Lines lines;
  for (const auto& [ends] : rails)
    lines.push_back(ends[0].address.to_string() + " " + ends[1].address.to_string());
  return lines;
}

Lines show(const std::vector<Finding>& findings) {
  Lines lines;
  for (const Finding& each : findings)
    lines.push_back(fmt::format("{} {}", to_string(each.severity), each.code));
  return lines;
}

Settings with(bool Settings::*setting, bool value) {
  Settings settings;
  settings.*setting = value;
  return settings;
}

TEST(Planner, RanksRoceByHowItsAddressesReachEachOther) {
  const PairPlan plan =
      plan_pair(alpha()
                    .roce("r", {"fe80::1/64", "10.1.0.1/24", "fd00::1/64", "10.5.0.1/24"})
                    .route("10.2.0.0/24", "r"),
                beta()
                    .roce("r", {"10.5.0.2/24", "fd00::2/64", "10.2.0.2/24", "fe80::2/64"})
                    .route("10.1.0.0/24", "r"),
                {});
  EXPECT_EQ(show(plan.rails), Lines{"10.5.0.1 10.5.0.2"});
  EXPECT_EQ(show(plan.spares), (Lines{"fd00::1 fd00::2", "10.1.0.1 10.2.0.2", "fe80::1 fe80::2",
                                      "10.5.0.1 10.5.0.2 v1"}));
  EXPECT_THAT(plan.findings, IsEmpty());
}

TEST(Planner, ARouteCountsOnlyThroughTheGidsOwnInterfaceAtBothEnds) {
  const Host a =
      alpha().roce("r", {"10.1.0.1/24"}).without(GidType::kRoceV1).route("0.0.0.0/0", "r");
  Host b = beta().roce("r", {"10.2.0.2/24"}).route("0.0.0.0/0", "eno1");
  EXPECT_THAT(plan_pair(a, b, {}).rails, IsEmpty());
  EXPECT_EQ(show(plan_pair(a, b.route("10.1.0.0/16", "r"), {}).rails), Lines{"10.1.0.1 10.2.0.2"});
}

TEST(Planner, IgnoresAnotherContainersGid) {
  Host a = alpha().roce("r", {"10.1.0.1/24", "10.1.0.7/24"});
  a.interfaces.back().addresses = {cidr("10.1.0.7/24")};
  EXPECT_EQ(show(plan_pair(a, beta().roce("r", {"10.1.0.2/24"}), {}).rails),
            Lines{"10.1.0.7 10.1.0.2"});
}

TEST(Planner, LinkLocalGidsPairWithinOneVlan) {
  const auto with_vlan = [](Host host, const std::string& text, bool vlan_first) {
    host.roce("r", {text}).without(GidType::kRoceV1).nic("r.5", {text});
    host.interfaces.back().vlan = 5;
    host.ports[0].gids.push_back({vlan_first ? 0 : 2, cidr(text).address, GidType::kRoceV2, "r.5"});
    return host;
  };
  const PairPlan plan =
      plan_pair(with_vlan(alpha(), "fe80::1/64", true), with_vlan(beta(), "fe80::2/64", false), {});
  EXPECT_EQ(plan.rails.at(0).ends[0].gid_index, 1);
  EXPECT_EQ(plan.rails.at(0).ends[1].gid_index, 1);
  EXPECT_EQ(plan.spares.at(0).ends[0].gid_index, 0);
  EXPECT_EQ(plan.spares.at(0).ends[1].gid_index, 2);
}

TEST(Planner, PairsFastPortsTogetherAndKeepsCrossedPairingsAsSpares) {
  const PairPlan plan =
      plan_pair(alpha().infiniband("x", "fe80::1", {0xffff}, 49).infiniband("y", "fe80::3"),
                beta().infiniband("x", "fe80::2").infiniband("y", "fe80::4", {0xffff}, 49), {});
  EXPECT_EQ(show(plan.rails), (Lines{"fe80::3 fe80::2", "fe80::1 fe80::4 standby"}));
  EXPECT_EQ(show(plan.spares), (Lines{"fe80::1 fe80::2", "fe80::3 fe80::4"}));
  EXPECT_EQ(plan.rails[0].ends[1].lid, 2);
}

TEST(Planner, HalfTheSpeedIsStillActive) {
  const PairPlan plan =
      plan_pair(alpha().infiniband("x", "fe80::1", {0xffff}, 50).infiniband("y", "fe80::3"),
                beta().infiniband("x", "fe80::2").infiniband("y", "fe80::4"), {});
  EXPECT_FALSE(plan.rails.at(1).standby);
}

TEST(Planner, PortsPairByTheirManagerThenByTheirNameAndOnlyThenByGid) {
  Host a = alpha().infiniband("x", "fe80::1").infiniband("y", "fe80::3");
  Host b = beta().infiniband("x", "fe80::4").infiniband("y", "fe80::2");
  EXPECT_EQ(show(plan_pair(a, b, {}).rails), (Lines{"fe80::1 fe80::4", "fe80::3 fe80::2"}));
  a.ports[0].sm_lid = b.ports[1].sm_lid = 7;
  EXPECT_EQ(show(plan_pair(a, b, {}).rails), (Lines{"fe80::1 fe80::2", "fe80::3 fe80::4"}));
  EXPECT_EQ(plan_pair(a, b, {}).spares.size(), 2U);
  a.ports[0].sm_lid = a.ports[1].sm_lid = 9;
  EXPECT_EQ(show(plan_pair(a, b, {}).rails), (Lines{"fe80::1 fe80::4", "fe80::3 fe80::2"}));
}

TEST(Planner, TheManagerCountsForMoreThanSpeed) {
  Host a = alpha().infiniband("x", "fe80::1", {0xffff}, 200).infiniband("y", "fe80::3");
  Host b = beta().infiniband("x", "fe80::2", {0xffff}, 200).infiniband("y", "fe80::4");
  a.ports[0].sm_lid = b.ports[1].sm_lid = 7;
  EXPECT_EQ(show(plan_pair(a, b, {}).rails), (Lines{"fe80::1 fe80::4", "fe80::3 fe80::2"}));
}

TEST(Planner, TheTwoPortsOfOneDevicePairByNumber) {
  Host a = alpha().infiniband("x", "fe80::1").infiniband("x", "fe80::3");
  Host b = beta().infiniband("x", "fe80::4").infiniband("x", "fe80::2");
  a.ports[1].number = b.ports[1].number = 2;
  EXPECT_EQ(show(plan_pair(a, b, {}).rails), (Lines{"fe80::1 fe80::4", "fe80::3 fe80::2"}));
}

TEST(Planner, RoceStandsByUnlessInfinibandDoes) {
  const auto rails_beside = [](double gbps) {
    return show(
        plan_pair(
            alpha().roce("r", {"10.1.0.1/24"}, 200).infiniband("x", "fe80::1", {0xffff}, gbps),
            beta().roce("r", {"10.1.0.2/24"}, 200).infiniband("x", "fe80::2", {0xffff}, gbps), {})
            .rails);
  };
  EXPECT_EQ(rails_beside(100), (Lines{"fe80::1 fe80::2", "10.1.0.1 10.1.0.2 standby"}));
  EXPECT_EQ(rails_beside(56), (Lines{"10.1.0.1 10.1.0.2", "fe80::1 fe80::2 standby"}));
}

TEST(Planner, ATunnelsGidComesAfterAllOthers) {
  const auto with_tunnel = [](Host host, int number) {
    const std::string text = fmt::format("10.1.0.{}/24", number);
    host.roce("r", {fmt::format("fe80::{}/64", number)}).nic("vx", {text});
    host.interfaces.back().kind = "vxlan";
    host.ports[0].gids.push_back({2, cidr(text).address, GidType::kRoceV2, "vx"});
    return host;
  };
  const PairPlan plan = plan_pair(with_tunnel(alpha(), 1), with_tunnel(beta(), 2), {});
  EXPECT_EQ(show(plan.rails), Lines{"fe80::1 fe80::2"});
  EXPECT_EQ(show(plan.spares), (Lines{"fe80::1 fe80::2 v1", "10.1.0.1 10.1.0.2"}));
}

TEST(Planner, TheMembersOfABondUnderAVlanAreItsLanes) {
  Host a = alpha().nic("p0", {}).nic("p1", {}).nic("bond0", {}).roce("r", {"10.1.0.1/24"});
  a.interfaces[1].master = a.interfaces[2].master = a.interfaces[4].parent = "bond0";
  a.interfaces[3].kind = "bond";
  a.interfaces[4].kind = "vlan";
  a.interfaces[4].vlan = 10;
  const Host b = beta().roce("r", {"10.1.0.2/24"});
  EXPECT_EQ(plan_pair(a, b, {}).rails.at(0).lanes, 2);
  a.interfaces[3].kind = "bridge";
  EXPECT_EQ(plan_pair(a, b, {}).rails.at(0).lanes, 1);
}

TEST(Planner, OneFullMemberIsEnough) {
  const PairPlan plan = plan_pair(alpha().infiniband("x", "fe80::1", {0x8000, 0x7fff, 0x0012}),
                                  beta().infiniband("x", "fe80::2", {0x8012, 0x8000, 0x7fff}), {});
  const auto& [a, b] = plan.rails.at(0).ends;
  EXPECT_EQ(std::tuple(a.pkey_index, a.pkey, b.pkey_index, b.pkey),
            std::tuple(2, 0x0012, 0, 0x8012));
}

TEST(Planner, OneHostPairsEachPortWithItself) {
  const Host host = alpha()
                        .nic("lo", {"127.0.0.1/8", "::1/128"})
                        .roce("r", {"10.1.0.1/24"})
                        .infiniband("x", "fe80::1")
                        .infiniband("y", "fe80::3");
  const PairPlan plan = plan_pair(host, host, {});
  EXPECT_EQ(show(plan.rails),
            (Lines{"fe80::1 fe80::1", "fe80::3 fe80::3", "10.1.0.1 10.1.0.1 standby"}));
  EXPECT_EQ(show(plan.spares), Lines{"10.1.0.1 10.1.0.1 v1"});
  EXPECT_EQ(show(plan.tcp), (Lines{"127.0.0.1 127.0.0.1", "::1 ::1"}));
}

TEST(Planner, TwoNamesOfOneMachineUseLoopback) {
  Host a = alpha().roce("r", {"10.1.0.1/24"});
  a.network_stack = "one";
  Host b = a;
  b.host = "beta";
  EXPECT_EQ(show(plan_pair(a, b, {}).tcp), Lines{"127.0.0.1 127.0.0.1"});
  EXPECT_EQ(show(plan_pair(a, b, {}).rails), Lines{"10.1.0.1 10.1.0.1"});
  b.network_stack = "another";
  EXPECT_EQ(show(plan_pair(a, b, {}).findings), Lines{"error no-path"});
}

TEST(Planner, TcpTriesASubnetThenARouteThenLinkLocal) {
  const auto host = [](const char* name, int n) {
    return Host(name)
        .nic("lo", {fmt::format("127.0.0.{}/8", n)})
        .nic("docker0", {"172.17.0.1/16"})
        .nic("e0", {fmt::format("fe80::{}/64", n), fmt::format("fd0{}::1/64", n)})
        .nic("e1", {fmt::format("fd00::{}/64", n), fmt::format("10.0.0.{}/24", n)})
        .nic("jumbo", {fmt::format("10.7.0.{}/24", n)}, 9000)
        .route(fmt::format("fd0{}::/64", 3 - n), "e0");
  };
  EXPECT_EQ(show(plan_pair(host("a", 1), host("b", 2), {}).tcp),
            (Lines{"10.7.0.1 10.7.0.2", "10.0.0.1 10.0.0.2", "fd00::1 fd00::2", "fd01::1 fd02::1",
                   "fe80::1 fe80::2"}));
}

TEST(Planner, TcpKeepsToTheChosenInterfaces) {
  const auto host = [](const char* name, int n) {
    return Host(name)
        .nic("e0", {fmt::format("10.0.0.{}/24", n)})
        .nic("e1", {fmt::format("10.1.0.{}/24", n)});
  };
  const auto plan = [&](std::string_view list) {
    Settings settings;
    settings.path.tcp_interfaces = parse_interfaces(list);
    return plan_pair(host("a", 1), host("b", 2), settings);
  };
  for (const char* list : {"e1", "ib0,10.1.0.0/16", "^lo,e0", "^10.0.0.0/24"}) {
    EXPECT_EQ(show(plan(list).tcp), Lines{"10.1.0.1 10.1.0.2"}) << list;
  }
  EXPECT_THAT(plan("ib0").findings.at(0).message,
              testing::HasSubstr("under --tcp-interface ib0 (a has e0, e1)"));
}

TEST(Planner, TcpReachesAnAddressThatIsRoutedToLoopback) {
  const Host a = Host("a").nic("lo", {"10.0.0.1/32"}).nic("e0", {}).route("0.0.0.0/0", "e0");
  const Host b = Host("b").nic("lo", {"10.0.0.2/32"}).nic("e0", {}).route("0.0.0.0/0", "e0");
  EXPECT_EQ(show(plan_pair(a, b, {}).tcp), Lines{"10.0.0.1 10.0.0.2"});
}

TEST(Planner, AlternativesAreBoundedAndRailsDoNotCrowdOutPlainEthernet) {
  Host a = Host("a").nic("eno1", {"10.99.0.1/24"});
  Host b = Host("b").nic("eno1", {"10.99.0.2/24"});
  for (int i = 1; i <= 20; ++i) {
    a.roce(fmt::format("r{}", i),
           {fmt::format("10.{}.0.1/24", i), fmt::format("fe80::a:{}/64", i)});
    b.roce(fmt::format("r{}", i),
           {fmt::format("10.{}.0.2/24", i), fmt::format("fe80::b:{}/64", i)});
  }
  const PairPlan plan = plan_pair(a, b, {});
  EXPECT_EQ(plan.rails.size(), 20U);
  EXPECT_EQ(plan.spares.size(), kMaxSpares);
  ASSERT_EQ(plan.tcp.size(), kMaxTcpCandidates);
  EXPECT_THAT(show(plan.tcp), testing::Contains("10.99.0.1 10.99.0.2"));
  EXPECT_TRUE(plan.tcp.back().ends[0].address.is_link_local());
}

void expect_unused(const Inventory& a, const Inventory& b, Cause cause, const std::string& words) {
  const PairPlan plan = plan_pair(b, a, {});
  SCOPED_TRACE(words);
  ASSERT_EQ(std::ranges::count(plan.findings, kRdmaUnused, &Finding::code), 1);
  const Finding& finding = plan.findings.front();
  EXPECT_EQ(finding.severity, Severity::kWarning);
  EXPECT_THAT(finding.message,
              testing::StartsWith("alpha and beta use TCP instead of RDMA: " + words));
  EXPECT_EQ(finding.fix, fix_for(cause));
}

TEST(Findings, RdmaUnusedNamesThePreciseCause) {
  const Host ib = alpha().infiniband("x", "fe80::1");
  const auto peer = [] { return beta().infiniband("y", "fe80::2"); };
  expect_unused(ib, beta(), Cause::kNoDevice, "beta has no RDMA device");
  expect_unused(ib, peer().in_state(PortState::kDown), Cause::kPortDown, "y:1 on beta is down");
  expect_unused(
      ib, peer().in_state(PortState::kDown).infiniband("z", "fe80::3").in_state(PortState::kInit),
      Cause::kNoSubnetManager, "z:1 on beta has a link, but no subnet manager");
  expect_unused(ib, peer().blocked_by(Obstacle::kNoDeviceNode), Cause::kNoDeviceNode,
                "y:1 on beta has no device node");
  expect_unused(ib, peer().blocked_by(Obstacle::kNoProvider), Cause::kNoProvider,
                "y:1 on beta has no libibverbs provider");
  expect_unused(ib, peer().in_state(PortState::kDown).roce("r", {"10.1.0.2/24"}), Cause::kPortDown,
                "y:1 on beta is down");
  expect_unused(ib, beta().infiniband("y", "fec0::2"), Cause::kDifferentSubnets,
                "x:1 on alpha (fe80::/64) and y:1 on beta (fec0::/64)");
  expect_unused(ib, beta().infiniband("y", "fe80::2", {0x8012}), Cause::kNoCommonPkey,
                "x:1 on alpha (P_Keys 0xffff) and y:1 on beta (P_Keys 0x8012)");
  expect_unused(ib, beta().roce("r", {"10.1.0.2/24"}), Cause::kDifferentLinks,
                "alpha has only InfiniBand and beta has only RoCE");

  const Host roce = alpha().roce("r", {"10.1.0.1/24"}).without(GidType::kRoceV1);
  expect_unused(roce, beta().roce("r", {}), Cause::kNoAddress, "r:1 on beta has no GID");
  expect_unused(roce, beta().roce("r", {"10.1.0.2/24"}).without(GidType::kRoceV2),
                Cause::kRoceUnreachable,
                "r:1 on alpha (v2 10.1.0.1/24) and r:1 on beta (v1 10.1.0.2/24)");
  Host limited = peer();
  limited.memlock_hard = 64 * kKiB;
  expect_unused(ib, limited, Cause::kMemlockLow, "beta lets a process lock only 64 KiB");
}

TEST(Findings, ASkippedPortIsOnlyANoteWhileAnotherServes) {
  const PairPlan plan = plan_pair(
      alpha().infiniband("x", "fe80::1").infiniband("y", "fe80::3").in_state(PortState::kDown),
      beta().infiniband("x", "fe80::2"), {});
  EXPECT_EQ(show(plan.findings), Lines{"note port-down"});
  EXPECT_EQ(plan.findings[0].host, "alpha");
}

TEST(Findings, FollowTheSettings) {
  const Host ib = alpha().infiniband("x", "fe80::1");
  EXPECT_THAT(plan_pair(alpha(), beta(), {}).findings, IsEmpty());

  const PairPlan required = plan_pair(alpha(), beta(), with(&Settings::require_rdma, true));
  EXPECT_EQ(show(required.findings), Lines{"error rdma-unused"});
  EXPECT_THAT(required.tcp, IsEmpty());

  const PairPlan no_tcp = plan_pair(ib, beta(), with(&Settings::allow_tcp, false));
  EXPECT_EQ(show(no_tcp.findings), Lines{"error rdma-unused"});
  EXPECT_THAT(no_tcp.tcp, IsEmpty());

  Settings settings = with(&Settings::allow_rdma, false);
  const PairPlan no_rdma = plan_pair(ib, beta().infiniband("x", "fe80::2"), settings);
  EXPECT_EQ(no_rdma.rails.size() + no_rdma.spares.size() + no_rdma.findings.size(), 0U);
  EXPECT_EQ(no_rdma.tcp.size(), 1U);
  settings.allow_tcp = false;
  EXPECT_EQ(show(plan_pair(ib, beta(), settings).findings), Lines{"error no-path"});
}

TEST(Findings, ACauseMetAtRunTimeMakesOneSafeLine) {
  const Finding finding = rdma_unused("b\x1b[2J", "a", "no answer\n", {});
  EXPECT_THAT(to_line(finding),
              testing::StartsWith(
                  R"(warning: a and b\x1b[2J use TCP instead of RDMA: no answer\x0a. Fix: )"));
  EXPECT_THAT(to_line(finding), HasSubstr("[rdma-unused]"));
  EXPECT_THAT(show({rdma_unused("a", "b", "x", with(&Settings::require_rdma, true))}),
              ElementsAre("error rdma-unused"));
}

// Draws from few values, so that shared subnets, shared addresses and ties are all common.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  Host host(const std::string& name) {
    Host host(name);
    for (int i = roll(5); i > 0; --i) add_port(host, fmt::format("d{}", i));
    if (roll(4) != 0) host.nic("eno1", addresses(), 1500 + roll(2));
    if (roll(3) == 0) host.route("0.0.0.0/0", fmt::format("d{}", roll(3)));
    if (roll(3) == 0) host.route("::/0", "eno1");
    if (roll(20) == 0) host.memlock_hard = 65536;
    return host;
  }

  Settings settings() {
    Settings settings;
    settings.allow_rdma = roll(10) != 0;
    settings.allow_tcp = roll(10) != 0;
    settings.require_rdma = roll(10) == 0;
    if (roll(3) == 0) settings.path.sl = 3;
    if (roll(10) == 0) settings.path.gid_index = roll(3);
    if (roll(10) == 0) settings.path.devices = {{"d1", {}}, {"d2", 1}};
    if (roll(10) == 0) settings.path.subnets = {cidr("10.0.0.0/15")};
    if (roll(20) == 0) settings.path.pkey = 0x12;
    return settings;
  }

  Inventory shuffled(Inventory host) {
    std::ranges::shuffle(host.ports, engine_);
    std::ranges::shuffle(host.interfaces, engine_);
    std::ranges::shuffle(host.routes, engine_);
    for (Port& port : host.ports) std::ranges::shuffle(port.gids, engine_);
    for (Interface& interface : host.interfaces) std::ranges::shuffle(interface.addresses, engine_);
    return host;
  }

 private:
  int roll(unsigned sides) { return static_cast<int>(engine_() % sides); }

  std::vector<std::string> addresses() {
    std::vector<std::string> texts;
    if (roll(4) != 0) texts.push_back(fmt::format("10.{}.0.{}/24", roll(3), roll(9)));
    if (roll(3) == 0) texts.push_back(fmt::format("fd0{}::{}/64", roll(2), roll(9)));
    if (roll(2) == 0) texts.push_back(fmt::format("fe80::{}/64", roll(9)));
    return texts;
  }

  void add_port(Host& host, const std::string& device) {
    constexpr std::array<std::uint16_t, 4> kPkeys{0xffff, 0x7fff, 0x8012, 0x0012};
    const double gbps = 25 << roll(3);
    if (roll(3) == 0) {
      host.infiniband(device, fmt::format("fe8{}::{}", roll(2), roll(99)),
                      {kPkeys.at(roll(4)), kPkeys.at(roll(4))}, gbps);
    } else {
      host.roce(device, addresses(), gbps);
      if (roll(3) == 0) host.without(roll(2) == 0 ? GidType::kRoceV1 : GidType::kRoceV2);
      if (roll(5) == 0) host.interfaces.back().vlan = roll(2);
    }
    host.ports.back().mtu = 2048 << roll(2);
    if (roll(6) == 0) host.in_state(roll(2) == 0 ? PortState::kDown : PortState::kInit);
    if (roll(10) == 0) host.blocked_by(Obstacle::kNoPermission);
  }

  std::mt19937 engine_;
};

PairPlan mirrored(PairPlan plan) {
  for (auto* rails : {&plan.rails, &plan.spares}) {
    for (RdmaRail& rail : *rails) std::swap(rail.ends[0], rail.ends[1]);
  }
  for (TcpRail& rail : plan.tcp) std::swap(rail.ends[0], rail.ends[1]);
  return plan;
}

bool same(const PairPlan& a, const PairPlan& b) {
  return a.rails == b.rails && a.spares == b.spares && a.tcp == b.tcp && a.findings == b.findings;
}

constexpr unsigned kSeeds = 2000;

TEST(PlannerProperty, BothEndsAgreeWhateverTheOrder) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    const Host a = dice.host("a");
    const Host b = seed % 10 == 0 ? a : dice.host("b");
    const Settings settings = dice.settings();
    const Inventory as_told = decode_inventory(encode(dice.shuffled(a)));
    ASSERT_TRUE(
        same(plan_pair(a, b, settings), mirrored(plan_pair(dice.shuffled(b), as_told, settings))))
        << "seed " << seed;
  }
}

// Hosts of a few makes, whose addresses are their own but for the odd duplicate.
std::vector<Inventory> random_cluster(unsigned seed, int size) {
  Dice dice(seed);
  const std::array makes{dice.host(""), dice.host(""), dice.host("")};
  std::mt19937 random(seed);
  std::vector<Inventory> hosts;
  for (int number = 0; number < size; ++number) {
    Inventory& host = hosts.emplace_back(makes.at(random() % makes.size()));
    host.host = fmt::format("n{}", number);
    const unsigned slip = random() % 32;
    const auto renumber = [&](Address& address) {
      address.bytes[15] = address.bytes[15] % 8 * size + (slip == 0 ? 0 : number);
      if (slip == 1) address.bytes[14] = 1 + number % 2;
    };
    for (Interface& interface : host.interfaces) {
      for (Cidr& each : interface.addresses) renumber(each.address);
    }
    for (Port& port : host.ports) {
      for (Gid& gid : port.gids) renumber(gid.address);
      if (slip == 2) port.mtu = 1024;
      if (slip == 3) port.tos = number % 2;
    }
    if (slip == 4) host.routes.clear();
  }
  return hosts;
}

TEST(PlannerProperty, TheTellingPairsGiveTheFindingsOfAll) {
  constexpr int kSize = 32;
  constexpr unsigned kClusters = 50;
  std::size_t visits = 0;
  for (unsigned seed = 0; seed < kClusters; ++seed) {
    const std::vector<Inventory> hosts = random_cluster(seed, kSize);
    const Settings settings = Dice(seed + kClusters).settings();
    std::vector<Offer> offers;
    for (const Inventory& host : hosts) offers.push_back(make_offer(host, settings));
    const auto plan = [&](FindingSet& findings, std::size_t a, std::size_t b) {
      const PairPlan planned = plan_pair(offers[a], offers[b], settings, Detail::kFirstChoice);
      for (const Finding& finding : planned.findings) findings.add(finding);
    };
    FindingSet of_all;
    for (int a = 0; a < kSize; ++a) {
      for (int b = a + 1; b < kSize; ++b) plan(of_all, a, b);
    }
    FindingSet of_some;
    for_telling_pairs(offers, [&](std::size_t a, std::size_t b) {
      plan(of_some, a, b);
      ++visits;
    });
    const auto lines = [](FindingSet& findings) {
      Lines all;
      for (const Finding& each : std::move(findings).take()) {
        all.push_back(to_line(each) + testing::PrintToString(hosts_of(each)));
      }
      return all;
    };
    ASSERT_EQ(lines(of_some), lines(of_all)) << "seed " << seed;
  }
  EXPECT_LT(visits, kClusters * kSize * (kSize - 1) / 2 * 9 / 10) << "the hosts are too varied";
}

TEST(Planner, TheTellingPairsGrowWithTheHostsThoughEachHasSubnetsOfItsOwn) {
  constexpr int kSize = 250;
  std::vector<Inventory> hosts;
  for (int n = 0; n < kSize; ++n) {
    hosts.push_back(Host(fmt::format("n{}", n))
                        .nic("docker0", {"172.17.0.1/16"})
                        .nic(fmt::format("veth{}", n), {fmt::format("fe80::a:{}/64", n)})
                        .roce("r", {fmt::format("10.1.{}.1/31", n), fmt::format("fe80::{}/64", n)})
                        .route("10.1.0.0/16", "r"));
  }
  std::vector<Offer> offers;
  for (const Inventory& host : hosts) offers.push_back(make_offer(host));
  int visits = 0;
  for_telling_pairs(offers, [&](std::size_t, std::size_t) { ++visits; });
  EXPECT_THAT(visits, testing::AllOf(testing::Ge(kSize), testing::Le(4 * kSize)));
}

TEST(Findings, ManyHostsAreNamedInRuns) {
  EXPECT_EQ(brief_list({"n10", "n9", "login", "n11", "n13"}), "login, n[9-11], n13");
  EXPECT_EQ(brief_list({"r1n099.ib", "r1n100.ib", "r2n101.ib"}), "r1n[099-100].ib, r2n101.ib");
  EXPECT_EQ(brief_list({"1", "3", "5", "7", "9", "10"}), "1, 3, 5, 7 and 2 more");
  EXPECT_EQ(brief_list({"n09", "n1", "n010", "n99999999999999999999"}),
            "n1, n09, n010, n99999999999999999999");
}

TEST(Findings, AHostsGraveFaultIsNotLostAmongLikeNotes) {
  FindingSet set;
  const auto add = [&](int number, Severity severity) {
    const std::string host = fmt::format("n{}", number);
    set.add(to_finding({Cause::kPortDown, host, host + " is down"}, severity));
  };
  for (int number = 1; number <= 9; ++number) add(number, Severity::kNote);
  add(5, Severity::kWarning);
  const std::vector<Finding> found = std::move(set).take();
  ASSERT_EQ(show(found), (Lines{"warning port-down", "note port-down"}));
  EXPECT_EQ(found[0].host, "n5");
  EXPECT_EQ(found[1].host, "");
  EXPECT_EQ(found[1].message, "n1 is down. Findings like this concern 8 hosts: n[1-4], n[6-9]");
}

TEST(PlannerProperty, APlanHasAPathOrSaysWhyNot) {
  std::set<std::string> codes_seen;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Host a = dice.host("a");
    const Host b = dice.host("b");
    const Settings settings = dice.settings();
    const PairPlan plan = plan_pair(a, b, settings);

    std::set<std::string> ports;
    for (const RdmaRail& rail : plan.rails)
      ports.insert({"a" + rail.ends[0].device, "b" + rail.ends[1].device});
    ASSERT_EQ(ports.size(), 2 * plan.rails.size());

    const bool has_path = !plan.rails.empty() || !plan.tcp.empty();
    const bool wastes_rdma =
        plan.rails.empty() && settings.allow_rdma && a.ports.size() + b.ports.size() != 0;
    ASSERT_EQ(std::ranges::count(plan.findings, Severity::kError, &Finding::severity) == 0,
              has_path);
    if (has_path) {
      ASSERT_EQ(std::ranges::count(plan.findings, kRdmaUnused, &Finding::code),
                wastes_rdma ? 1 : 0);
    }
    for (const Finding& finding : plan.findings) codes_seen.insert(finding.code);
  }
  EXPECT_EQ(codes_seen.size(), 14U) << "the seeds no longer reach every code";
}

}  // namespace
}  // namespace railmpi::fabric
