// Path records: when the verbs transport asks for them, and what the cache keeps.
#include "fabric/path_records/finder.hpp"
#include "fabric/path_records/ipoib.hpp"
#include "sim/endpoint.hpp"
#include "sim/traffic.hpp"

namespace railmpi::sim {
namespace {

constexpr int kLevel = 3;

class PathRecordTest : public testing::Test {
 protected:
  PathRecordTest() {
    administrator.service_level = [](int, int, int) { return kLevel; };
  }

  // One job, in which host 0 connects to host 1 after `prelude`. Returns the service level of its
  // packets, or why it failed.
  std::string connect(const std::function<void(Endpoint&)>& prelude = [](Endpoint&) {}) {
    Endpoints all(world);
    all.settings = settings;
    world.statistics.markings.clear();
    administrator.queries = 0;
    std::string outcome;
    all.add(0, [&](Endpoint& self) {
      prelude(self);
      if (self.connect(1, all.plan(0, 1)) == nullptr) outcome = self.failures.back();
    });
    all.add(1, [](Endpoint&) {});
    EXPECT_EQ(world.run(100h), "");
    if (!outcome.empty()) return outcome;
    for (const Marking& marking : world.statistics.markings) outcome += std::to_string(marking.sl);
    return outcome;
  }

  // Returns the codes of what the job was warned of.
  std::set<std::string> run_job(int ranks_per_host) {
    Job job(world, ranks_per_host);
    job.settings.connect = settings.connect;
    administrator.queries = 0;
    const int ranks = ranks_per_host * static_cast<int>(world.hosts.size());
    const RandomTraffic traffic(world.random(), ranks, 1, 8 * ranks);
    EXPECT_EQ(job.run([&](Rank& rank) { traffic.run(rank); }, 1h), "");
    std::set<std::string> codes;
    for (const fabric::Finding& finding : job.warnings) codes.insert(finding.code);
    return codes;
  }

  World world{1, Technology::kInfiniband, 3};
  Administrator& administrator = world.administrator;
  Settings settings;
};

TEST_F(PathRecordTest, AJobAsksOnceForEachPairOfHostsAndUsesTheAnswer) {
  administrator.mtu = IBV_MTU_2048;
  for (const ConnectMethod method : {ConnectMethod::kOob, ConnectMethod::kCm}) {
    for (Host& host : world.hosts) host.path_caches.clear();
    settings.connect = method;
    EXPECT_THAT(run_job(3), testing::IsEmpty());
    EXPECT_THAT(administrator.queries, testing::AllOf(testing::Ge(3), testing::Le(6)));
    EXPECT_THAT(world.statistics.markings, testing::Contains(testing::Field(&Marking::sl, kLevel)));
    EXPECT_THAT(world.statistics.path_mtus, testing::Contains(2048));
  }
}

TEST_F(PathRecordTest, ALaterJobNeedsNoAdministratorEvenWhenThePathIsOld) {
  EXPECT_EQ(connect(), "3");
  administrator.is_running = false;
  EXPECT_EQ(connect(), "3");
  EXPECT_EQ(administrator.queries, 0);
  world.scheduler().spend(fabric::paths::kMaxAge);
  EXPECT_EQ(connect(), "3");
  administrator.is_running = true;
  administrator.service_level = [](int, int, int) { return 5; };
  EXPECT_EQ(connect(), "5");
}

TEST_F(PathRecordTest, TheSettingsSayWhetherToAsk) {
  settings.path_query = PathQuery::kNever;
  EXPECT_EQ(connect(), "0");
  settings.path_query = PathQuery::kAuto;
  settings.path.sl = 0;
  EXPECT_EQ(connect(), "0");
  EXPECT_EQ(administrator.queries, 0);
  settings.path_query = PathQuery::kAlways;
  EXPECT_EQ(connect(), "0");
  EXPECT_EQ(administrator.queries, 1);
}

TEST_F(PathRecordTest, AUserWithoutUmadAsksThroughRdmaCm) {
  world.hosts[0].permits_umad = false;
  administrator.tap = [](Bytes&) { ADD_FAILURE() << "libibumad was used"; };
  EXPECT_EQ(connect(), "3");
  EXPECT_EQ(connect(), "3");
  EXPECT_EQ(administrator.queries, 0);
}

TEST_F(PathRecordTest, WithNoWayToAskAJobUsesTheExchangedLidsAndSaysSo) {
  for (Host& host : world.hosts) {
    host.permits_umad = false;
    host.lacks_rdma_cm = true;
  }
  EXPECT_THAT(run_job(1), testing::ElementsAre("path-unqueried"));
  settings.path_query = PathQuery::kAlways;
  EXPECT_THAT(connect(), testing::HasSubstr("no path query is possible"));
}

TEST_F(PathRecordTest, ASilentAdministratorCostsOneTimeOutAndBlocksNoEventLoop) {
  administrator.is_running = false;
  settings.path_query = PathQuery::kAlways;
  std::optional<Timer> timer;
  Duration tick{};
  EXPECT_THAT(connect([&](Endpoint& self) {
                timer.emplace(self.process, [&] { tick = world.elapsed(); }).start(1s);
              }),
              testing::HasSubstr("gave no answer in 5 s"));
  EXPECT_LT(tick, 1010ms);
  EXPECT_THAT(world.elapsed(), testing::AllOf(testing::Ge(5s), testing::Lt(5100ms)));
  EXPECT_LE(administrator.queries, 6);
  EXPECT_THAT(run_job(1), testing::ElementsAre("path-unqueried"));
}

TEST_F(PathRecordTest, APathThatDoesNotExistIsNotTried) {
  administrator.service_level = [](int, int, int) { return std::nullopt; };
  EXPECT_THAT(connect(), testing::HasSubstr("knows no such path"));
  EXPECT_EQ(world.statistics.datagrams, 0);
}

TEST_F(PathRecordTest, MalformedRepliesAreIgnored) {
  constexpr std::size_t kRecord = 56;
  const std::vector<std::function<void(Bytes&)>> damages{
      [](Bytes& packet) { packet.resize(10); },
      [](Bytes& packet) { packet.resize(kRecord + 50); },
      [](Bytes& packet) { packet[3] = std::byte{1}; },
      [](Bytes& packet) { packet[kRecord + offsetof(ibv_path_record, sgid) - 1] ^= std::byte{8}; },
      [](Bytes& packet) { packet[kRecord + offsetof(ibv_path_record, dlid)] = std::byte{0xc0}; },
      [](Bytes& packet) { packet[kRecord + offsetof(ibv_path_record, mtu)] = std::byte{0x86}; }};
  administrator.tap = [&](Bytes& packet) {
    if (administrator.queries <= damages.size()) damages[administrator.queries - 1](packet);
  };
  settings.path_timeout = 20s;
  EXPECT_EQ(connect(), "3");
  EXPECT_EQ(administrator.queries, damages.size() + 1);
}

TEST_F(PathRecordTest, ALateAnswerCounts) {
  administrator.round_trip = 2s;
  EXPECT_EQ(connect(), "3");
  EXPECT_LT(world.elapsed(), 2100ms);
}

TEST_F(PathRecordTest, EachEventOfThePortDropsItsPaths) {
  connect();
  for (const ibv_event_type event :
       {IBV_EVENT_SM_CHANGE, IBV_EVENT_CLIENT_REREGISTER, IBV_EVENT_LID_CHANGE,
        IBV_EVENT_PKEY_CHANGE, IBV_EVENT_GID_CHANGE, IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE}) {
    connect([&](Endpoint& self) {
      world.raise_at({0, 0}, event);
      self.process.dispatch(1ms);
    });
    EXPECT_EQ(administrator.queries, 1) << "after event " << event;
  }
}

TEST_F(PathRecordTest, ChangesBetweenJobsDropThePath) {
  connect();
  fabric::Port& own = world.hosts[0].inventory.ports[0];
  for (std::uint16_t* lid : {&own.lid, &own.sm_lid, &world.hosts[1].inventory.ports[0].lid}) {
    *lid += 100;
    EXPECT_EQ(connect(), "3");
    EXPECT_EQ(administrator.queries, 1);
  }
}

TEST_F(PathRecordTest, AFailedConnectDropsThePath) {
  connect();
  world.cut({1, 0});
  EXPECT_THAT(connect(), testing::HasSubstr("no answer"));
  EXPECT_EQ(administrator.queries, 0);
  world.mend({1, 0});
  EXPECT_EQ(connect(), "3");
  EXPECT_EQ(administrator.queries, 1);
}

TEST(Ipoib, ADestinationIsReachedFromTheInterfaceThatHasTheSource) {
  const auto address = [](const char* text) { return Address::parse(text).value(); };
  fabric::IpConfiguration host;
  for (const int index : {1, 2}) {
    fabric::Interface& interface = host.interfaces[index];
    interface.addresses = {{address(index == 1 ? "198.18.9.1" : "198.18.0.1"), 24}};
    interface.gid = address(index == 1 ? "fe80::1" : "fe80::2");
    interface.pkey = 0x8000 + index;
  }
  const Address peer = address("198.18.0.7");
  const std::vector<fabric::IpoibNeighbour> known{{1, peer, address("fe80::a")},
                                                  {2, peer, address("fe80::b")}};
  const auto way = [&](const std::optional<Address>& source, const Address& to) {
    const auto found = fabric::paths::find_ipoib_way(host, known, source, to);
    if (!found) return std::string("none");
    return fmt::format("{} {} {} {:x}", found->source_ip.to_string(), found->sgid.to_string(),
                       found->dgid.to_string(), found->pkey);
  };
  EXPECT_EQ(way({}, peer), "198.18.0.1 fe80::2 fe80::b 8002");
  EXPECT_EQ(way(address("198.18.9.1"), peer), "198.18.9.1 fe80::1 fe80::a 8001");
  EXPECT_EQ(way(address("198.18.5.5"), peer), "none");
  EXPECT_EQ(way({}, address("198.18.0.8")), "none");
}

}  // namespace
}  // namespace railmpi::sim
