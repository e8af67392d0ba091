// What a job does, and says, when rails fail and return.
#include "sim/job.hpp"

namespace railmpi::sim {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Failover : public Scenario {};
RAILMPI_SIMULATE(Failover);

constexpr std::size_t kStripedSize = 70 * kKiB;

// Each rank of host 0 swaps checked messages with one of host 1, five times a second.
class Rally {
 public:
  Rally(World& world, Duration length) : world_(world), length_(length) {
    world.longest_yield = 200us;
  }

  void operator()(Rank& rank) {
    const int partner = (rank.id() + rank.size() / 2) % rank.size();
    const bool serves = rank.id() < partner;
    for (std::uint64_t round = 0;; ++round) {
      const Duration start = world_.elapsed();
      // Its one byte says whether to go on.
      Bytes verdict{start < length_ ? std::byte{1} : std::byte{0}};
      if (serves) rank.send(partner, 0, verdict);
      if (!serves) verdict = rank.receive(partner, 0, 1);
      if (verdict[0] == std::byte{0}) return;
      if (!serves) rank.send(partner, 1, pattern(kStripedSize, round));
      if (!serves) continue;
      RAILMPI_REQUIRE(has_pattern(rank.receive(partner, 1, kStripedSize), round));
      longest_stall = std::max(longest_stall, world_.elapsed() - start);
      rank.compute(200ms);
    }
  }

  Duration longest_stall{};

 private:
  World& world_;
  Duration length_;
};

void plan_fault(World& world, PortId port, Fault fault, Duration from, Duration until) {
  world.scheduler().after(from, [&world, port, fault] { world.inflict(port, fault); });
  world.scheduler().after(until, [&world, port] { world.mend(port); });
}

// Clears the counts then, so that they show what came after.
void count_bytes_from(World& world, Duration when) {
  world.scheduler().after(when, [&world] { world.statistics.bytes_by_rail.clear(); });
}

TEST_P(Failover, EachFaultStallsLittleAndTrafficReturns) {
  for (const Fault fault :
       {Fault::kCut, Fault::kMute, Fault::kLinkDown, Fault::kAddressLost, Fault::kDeviceRemoved}) {
    for (const PortId port : {PortId{0, 1}, PortId{1, 0}}) {
      SCOPED_TRACE(fmt::format("fault {} on rail {}", static_cast<int>(fault), port.rail));
      for_seeds(1, 2, 2, [&](World& world) {
        plan_fault(world, port, fault, 1s, 6s);
        count_bytes_from(world, 13s);
        Job job(world);
        Rally rally(world, 14s);
        ASSERT_EQ(job.run(std::ref(rally)), "");
        EXPECT_LT(rally.longest_stall, 300ms);
        EXPECT_GT(world.statistics.bytes_by_rail[port.rail], kStripedSize / 4);
        const std::string name = fmt::format("sim{}:1", port.rail);
        EXPECT_THAT(job.rail_news, ElementsAre(AllOf(HasSubstr("lost the rail"), HasSubstr(name)),
                                               AllOf(HasSubstr("regained"), HasSubstr(name))));
      });
    }
  }
}

// The far end only hears that the link was closed, which a mistaken suspicion would look like.
TEST_P(Failover, AShortFaultThatOneEndSeesIsAnOutageAtBoth) {
  for (const Fault fault : {Fault::kLinkDown, Fault::kAddressLost}) {
    for_seeds(2, 2, 2, [&](World& world) {
      plan_fault(world, {static_cast<int>(world.random().below(2)), 1}, fault, 1s, 1500ms);
      Job job(world);
      Rally rally(world, 6s);
      ASSERT_EQ(job.run(std::ref(rally)), "");
      EXPECT_THAT(job.rail_news, ElementsAre(HasSubstr("lost the rail"), HasSubstr("regained")));
      EXPECT_EQ(std::ranges::count(job.traffic, 1U, &inspect::Traffic::outages), 2);
    });
  }
}

TEST_P(Failover, ManyRanksTellOfOneRailOnce) {
  for_seeds(1, 2, 2, [](World& world) {
    plan_fault(world, {1, 0}, Fault::kCut, 1s, 5s);
    Job job(world, 3);
    Rally rally(world, 13s);
    ASSERT_EQ(job.run(std::ref(rally)), "");
    EXPECT_THAT(job.rail_news, ElementsAre(HasSubstr("lost the rail"), HasSubstr("regained")));
  });
}

TEST_P(Failover, AJobOutlastsTheLossOfEveryRail) {
  // The first is before any handshake.
  for (const Duration from : {0ms, 1000ms}) {
    for_seeds(1, 2, 2, [&](World& world) {
      for (const int rail : {0, 1}) plan_fault(world, {1, rail}, Fault::kCut, from, 30s);
      Rally rally(world, 31s);
      EXPECT_EQ(Job(world).run(std::ref(rally), 37s), "");
    });
  }
}

TEST_P(Failover, AStandbyRailServesOnlyWhileItIsNeeded) {
  for_seeds(1, 2, 2, [](World& world) {
    for (Host& host : world.hosts) host.inventory.ports[1].gbps = 10;
    std::map<int, std::size_t>& bytes = world.statistics.bytes_by_rail;
    world.scheduler().after(1s, [&] { EXPECT_EQ(bytes[1], 0); });
    plan_fault(world, {1, 0}, Fault::kLinkDown, 1s, 3s);
    world.scheduler().after(3s, [&] { EXPECT_GT(bytes[1], kStripedSize); });
    count_bytes_from(world, 13s);
    Rally rally(world, 14s);
    ASSERT_EQ(Job(world).run(std::ref(rally)), "");
    EXPECT_EQ(bytes[1], 0);
  });
}

TEST_P(Failover, AFlappingRailIsHeldBack) {
  for_seeds(1, 2, 2, [](World& world) {
    for (Duration from = 1s; from < 40s; from += 4s) {
      plan_fault(world, {1, 0}, Fault::kLinkDown, from, from + 100ms);
    }
    count_bytes_from(world, 14s);
    Job job(world);
    Rally rally(world, 39s);
    ASSERT_EQ(job.run(std::ref(rally)), "");
    EXPECT_LT(world.statistics.bytes_by_rail[0], kStripedSize / 4);
    EXPECT_LE(job.rail_news.size(), 5);
  });
}

TEST_P(Failover, ALostMessageIsReplayedWhileItsSenderComputes) {
  for_seeds(2, 2, 2, [](World& world) {
    const auto program = [&](Rank& rank) {
      if (rank.id() == 1) {
        for (const int tag : {0, 1}) RAILMPI_REQUIRE(has_pattern(rank.receive(0, tag, 8), tag));
        RAILMPI_REQUIRE(world.elapsed() < 1600ms);
        return;
      }
      rank.send(1, 0, pattern(8, 0));
      rank.compute(1s);
      world.cut({1, 0});
      rank.send(1, 1, pattern(8, 1));
      rank.compute(20s);
    };
    EXPECT_EQ(Job(world).run(program), "");
  });
}

TEST_P(Failover, AStoppedPeerIsNotADeadRail) {
  constexpr int kCount = 300;
  for_seeds(1, 2, 2, [](World& world) {
    world.longest_yield = 200us;
    const auto program = [](Rank& rank) {
      for (int i = 0; i < kCount; ++i) {
        if (rank.id() == 0) rank.send(1, 0, pattern(100, i));
        if (rank.id() == 1) RAILMPI_REQUIRE(has_pattern(rank.receive(0, 0, 100), i));
        if (rank.id() == 1 && i == 0) rank.stop(90s);
      }
    };
    Job job(world);
    EXPECT_EQ(job.run(program), "");
    EXPECT_THAT(job.rail_news, IsEmpty());
    EXPECT_EQ(world.statistics.reliable_qps, 2);
  });
}

TEST_P(Failover, WithNoPathLeftTheErrorSaysWhatWasTried) {
  for_seeds(1, 2, 2, [](World& world) {
    for (const int host : {0, 1}) plan_fault(world, {host, 0}, Fault::kLinkDown, 1s, 1h);
    plan_fault(world, {1, 1}, Fault::kCut, 1s, 1h);
    Job job(world);
    job.settings.outage_timeout = 20s;
    Rally rally(world, 1h);
    EXPECT_THAT(job.run(std::ref(rally)),
                AllOf(HasSubstr("cannot reach rank"), HasSubstr("rank 0 on host0"),
                      HasSubstr("rank 1 on host1"), HasSubstr("host1 sim1:1"),
                      HasSubstr("which worked until"), HasSubstr("sim0:1 is down"),
                      HasSubstr("Fix: check the cable"), HasSubstr("[port-down]")));
    EXPECT_THAT(world.elapsed(), AllOf(testing::Gt(20s), testing::Lt(30s)));
  });
}

TEST_P(Failover, APathThatNeverWorkedIsSaidToBeSo) {
  for_seeds(1, 2, 2, [](World& world) {
    for (const int rail : {0, 1}) world.cut({1, rail});
    Rally rally(world, 1h);
    EXPECT_THAT(Job(world).run(std::ref(rally), 62s),
                AllOf(HasSubstr("cannot reach rank 1 on host1 from rank 0 on host0"),
                      HasSubstr("which never worked"), testing::Not(HasSubstr("worked until"))));
  });
}

TEST_P(Failover, WithoutAFaultASmallMessageIsOnePacket) {
  constexpr int kRounds = 200;
  for_seeds(1, 2, 2, [](World& world) {
    const auto program = [](Rank& rank) {
      for (int round = 0; round < kRounds; ++round) {
        if (rank.id() == 1) rank.receive(0, 0, 8);
        rank.send(1 - rank.id(), 0, pattern(8, 0));
        if (rank.id() == 0) rank.receive(1, 0, 8);
        if (round % 50 == 0) rank.compute(3s);
      }
    };
    EXPECT_EQ(Job(world).run(program), "");
    EXPECT_EQ(world.statistics.sends, 2 * kRounds);
    EXPECT_EQ(world.statistics.datagrams, 3);
  });
}

}  // namespace
}  // namespace railmpi::sim
