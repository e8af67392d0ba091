// The class of service, the probe at full MTU, small memlock limits, and connecting by RDMA CM.
#include "sim/endpoint.hpp"
#include "sim/traffic.hpp"
#include "sim/world/queue_pair.hpp"
#include "transport/verbs/connect/cm_connector.hpp"

namespace railmpi::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::array kMethods{ConnectMethod::kOob, ConnectMethod::kCm};

class Paths : public Scenario {
 protected:
  static bool on_infiniband() { return GetParam() == Technology::kInfiniband; }
};
RAILMPI_SIMULATE(Paths);

void trade(Rank& rank) {
  const int peer = 1 - rank.id();
  for (const std::size_t size : {8, 100'000}) {
    if (rank.id() == 0) rank.send(peer, 0, pattern(size, 0));
    RAILMPI_REQUIRE(has_pattern(rank.receive(peer, 0, size), peer));
    if (rank.id() == 1) rank.send(peer, 0, pattern(size, 1));
  }
}

void expect_traffic_arrives(World& world, ConnectMethod method) {
  Job job(world);
  job.settings.connect = method;
  const RandomTraffic traffic(world.random(), static_cast<int>(world.hosts.size()), 2, 50);
  EXPECT_EQ(job.run([&](Rank& rank) { traffic.run(rank); }), "");
}

// What rank 0 is told when it tries to reach rank 1.
std::string refusal_between(Endpoints& all, ConnectMethod method) {
  std::string reason;
  all.settings.connect = method;
  all.add(0, [&](Endpoint& self) {
    RAILMPI_REQUIRE(self.connect(1, all.plan(0, 1)) == nullptr);
    reason = self.failures.at(0);
  });
  all.add(1, [](Endpoint&) {});
  EXPECT_EQ(all.world.run(), "");
  return reason;
}

void tag_interfaces(World& world) {
  for (Host& host : world.hosts) {
    for (fabric::Interface& interface : host.inventory.interfaces) interface.vlan = 10;
  }
}

TEST_P(Paths, TheClassIsOnEveryQueuePairAndPacketAndInTheReport) {
  for (const ConnectMethod method : kMethods) {
    for_seeds(2, 2, 1, [&](World& world) {
      tag_interfaces(world);
      Job job(world);
      job.settings.connect = method;
      job.settings.path.sl = 5;
      job.settings.path.traffic_class = 106;
      std::multiset<int> levels;
      const auto program = [&](Rank& rank) {
        trade(rank);
        for (const auto& [number, qp] : world.queue_pairs) {
          if (rank.id() == 0 && qp->handle().qp_type == IBV_QPT_RC)
            levels.insert(qp->destination().sl);
        }
      };
      EXPECT_EQ(job.run(program), "");
      EXPECT_THAT(levels, ElementsAre(5, 5));
      EXPECT_THAT(world.statistics.markings, ElementsAre(Marking{5, 106, 0x7fff}));
      EXPECT_EQ(world.statistics.datagrams == 0, method == ConnectMethod::kCm);
      EXPECT_EQ(world.statistics.cm_packets == 0, method == ConnectMethod::kOob);
      ASSERT_EQ(job.traffic.size(), 2);
      for (const auto& row : job.traffic)
        EXPECT_TRUE(row.service == (fabric::ServiceClass{5, 106}));
      EXPECT_EQ(job.warnings.empty(), GetParam() != Technology::kRoceV1);
    });
  }
}

TEST_P(Paths, AServiceLevelThatTheDeviceDropsIsWarnedOf) {
  for_seeds(1, 2, 1, [](World& world) {
    tag_interfaces(world);
    world.hosts[1].adapter.ignores_sl = true;
    Job job(world);
    job.settings.path.sl = 5;
    EXPECT_EQ(job.run(trade), "");
    ASSERT_EQ(job.warnings.size(), 1);
    EXPECT_EQ(job.warnings[0].message,
              "sim0:1 was given service level 5, and its queue pairs have 0");
  });
}

TEST_P(Paths, AJobRunsOnAPortThatRequiresAGrh) {
  for (const ConnectMethod method : kMethods) {
    for_seeds(2, 3, 1, [&](World& world) {
      ASSERT_EQ(world.hosts[0].inventory.interfaces.empty(), on_infiniband());
      world.hosts[1].adapter.needs_grh = true;
      expect_traffic_arrives(world, method);
    });
  }
}

TEST_P(Paths, AnOverrideThatAHostCannotObeyStopsTheJobBeforeAnyPacket) {
  for_seeds(2, 3, 1, [](World& world) {
    world.hosts[2].inventory.ports[0].pkeys = {0x8012};
    Job job(world);
    job.settings.path.pkey = 0xffff;
    EXPECT_THAT(job.run(trade), HasSubstr("names no partition of host2"));
    EXPECT_TRUE(world.statistics.markings.empty());
  });
}

TEST_P(Paths, ARailThatDropsLargePacketsIsNamedAndPassedOver) {
  for (const ConnectMethod method : kMethods) {
    for_seeds(1, 2, 2, [&](World& world) {
      world.switch_mtus[0] = 512;
      Endpoints all(world);
      EXPECT_THAT(refusal_between(all, method), HasSubstr("small packets get through"));
    });
    for_seeds(1, 2, 2, [&](World& world) {
      world.switch_mtus[0] = 512;
      expect_traffic_arrives(world, method);
      EXPECT_THAT(world.statistics.bytes_by_rail, ElementsAre(testing::Key(1)));
    });
  }
}

TEST_P(Paths, TheLeastMemlockLimitThatThePlannerAcceptsIsEnough) {
  for (const ConnectMethod method : kMethods) {
    for_seeds(1, 4, 1, [&](World& world) {
      for (Host& host : world.hosts) host.inventory.memlock_hard = fabric::kLeastMemlock;
      expect_traffic_arrives(world, method);
    });
  }
}

TEST_P(Paths, AutoUsesCmOnlyForADeviceWithoutDatagrams) {
  for (const bool needed : {false, true}) {
    for_seeds(2, 3, 1, [&](World& world) {
      world.hosts[0].adapter.has_datagrams = !needed;
      world.hosts[1].lacks_rdma_cm = !needed;
      expect_traffic_arrives(world, ConnectMethod::kAuto);
      EXPECT_EQ(world.statistics.cm_packets != 0, needed);
      EXPECT_GT(world.statistics.datagrams, 0);
    });
  }
}

TEST_P(Paths, CrossedCmRequestsInBadWeatherGiveOneConnection) {
  for_seeds(100, 2, 1, [](World& world) {
    world.weather = {.lost = 10, .delayed = 25};
    Endpoints all(world);
    all.settings.connect = ConnectMethod::kCm;
    for (int host = 0; host < 2; ++host) {
      all.add(host, [&](Endpoint& self) {
        const auto serve = [&] { self.process.dispatch_control(); };
        self.process.compute(world.random().between(0us, world.random().percent(50) ? 50us : 1s),
                             serve);
        self.send(self.connect(1 - self.rank), pattern(8, self.rank));
        self.wait_until([&] { return !self.frames.empty(); });
        self.process.compute(30s, serve);
        RAILMPI_REQUIRE(self.frames.size() == 1 && has_pattern(self.frames[0], 1 - self.rank));
        RAILMPI_REQUIRE(self.connections.size() == 1 && self.failures.empty());
        // Only the listeners are left.
        RAILMPI_REQUIRE(world.cm_ids.size() == 2 && world.queue_pairs.size() == 2);
      });
    }
    EXPECT_EQ(world.run(), "");
  });
}

TEST_P(Paths, CmKeepsOnlySoManyRequestsInFlight) {
  constexpr std::size_t kMost = transport::verbs::CmConnector::kMostInFlight;
  constexpr int kPeers = 3 * kMost;
  for_seeds(1, 2, 1, [&](World& world) {
    Endpoints all(world);
    all.settings.connect = ConnectMethod::kCm;
    all.add(0, [&](Endpoint& self) {
      for (int peer = 1; peer <= kPeers; ++peer) self.start_connecting(peer, all.plan(0, peer));
      self.wait_until([&] { return self.connections.size() == kPeers; });
    });
    for (int peer = 1; peer <= kPeers; ++peer) all.add(1, [](Endpoint&) {});
    EXPECT_EQ(world.run(), "");
    EXPECT_EQ(world.statistics.most_cm_requests_of_a_rank, kMost);
  });
}

TEST_P(Paths, CmFailsInBoundedTimeAndSaysWhy) {
  const auto expect_refusal = [&](const char* words, void (*spoil)(Endpoints&)) {
    for_seeds(1, 2, 1, [&](World& world) {
      Endpoints all(world);
      spoil(all);
      EXPECT_THAT(refusal_between(all, ConnectMethod::kCm), HasSubstr(words));
      EXPECT_LT(world.elapsed(), 20s);
    });
  };
  expect_refusal(on_infiniband() ? "no answer" : "cannot resolve", [](Endpoints& all) {
    all.world.cut({1, 0});
  });
  expect_refusal("RDMA CM rejected", [](Endpoints& all) { all.secrets[1] = Secret::random(); });
  expect_refusal("the peer refused: cannot create a queue pair",
                 [](Endpoints& all) { all.world.hosts[1].refuses_reliable_qps = true; });
  for_seeds(1, 2, 1, [](World& world) {
    world.hosts[0].lacks_rdma_cm = true;
    Job job(world);
    job.settings.connect = ConnectMethod::kCm;
    EXPECT_THAT(job.run(trade), HasSubstr("cannot open /dev/infiniband/rdma_cm"));
  });
}

}  // namespace
}  // namespace railmpi::sim
