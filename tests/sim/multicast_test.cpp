// Broadcasts and releases by multicast, and every way of falling back to the tree.
#include "sim/member.hpp"

namespace railmpi::sim {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

class Multicast : public Scenario {};
INSTANTIATE_TEST_SUITE_P(On, Multicast,
                         testing::Values(Technology::kInfiniband, Technology::kRoceV2),
                         technology_name);

std::vector<fabric::Finding> run_multicasting(World& world,
                                              const std::function<void(Rank&, Member&)>& program,
                                              int ranks_per_host = 1,
                                              MulticastMode mode = MulticastMode::kOn) {
  add_ipoib(world.hosts);
  Job job(world, ranks_per_host);
  job.settings.multicast = mode;
  EXPECT_EQ(job.run([&](Rank& rank) {
    Member member(rank);
    program(rank, member.with_hosts());
  }),
            "");
  return job.warnings;
}

void broadcast_from_all(Rank& rank, Member& member) {
  for (const int count : {0, 1, 509, 510, 40'000}) {
    for (int root = 0; root < rank.size(); root += 2) member.broadcast(count, root);
    member.allreduce(std::min(count, 100));
    member.barrier();
  }
}

// For longer than a group may stay silent.
void broadcast_slowly(Rank& rank, Member& member) {
  for (int i = 0; i < 150; ++i) {
    member.broadcast(2000, 0);
    rank.compute(30ms);
  }
}

auto is_one_warning(const std::string& words) {
  return ElementsAre(AllOf(Field(&fabric::Finding::code, "multicast-unused"),
                           Field(&fabric::Finding::message, HasSubstr(words))));
}

TEST_P(Multicast, IsRightInAnyWeatherFromAnyRoot) {
  for_seeds(4, 5, 1, [](World& world) {
    world.weather = {.lost = 20, .repeated = 10, .delayed = 5};
    run_multicasting(world, broadcast_from_all, 1 + static_cast<int>(world.random().below(3)));
    EXPECT_GT(world.statistics.multicast_bytes, 3 * 320'000);
  });
}

TEST_P(Multicast, ReceiversMayHaveMoreRoomOnEitherSideOfItsLimit) {
  const auto program = [](Rank& rank, Member& member) {
    constexpr std::array<std::size_t, 5> kSizes{0, 40, 5000, 70'000, 300'000};
    for (std::size_t turn = 0; turn < 50; ++turn) {
      const std::size_t sent = kSizes[turn % 5];
      const int root = static_cast<int>(turn) % rank.size();
      const bool knows = rank.id() == root || (turn >= 25 && rank.id() % 3 == 0);
      Bytes data(knows ? sent : std::max(sent, kSizes[turn / 5 % 5]), std::byte{0xff});
      Bytes expected = data;
      for (std::size_t i = 0; i < sent; ++i) expected[i] = static_cast<std::byte>((i + turn) % 251);
      if (rank.id() == root) data = expected;
      member.run([&](collective::Schedule& plan) {
        collective::broadcast(plan, {data.data(), data.size()}, root);
      });
      RAILMPI_REQUIRE(data == expected);
    }
  };
  for (const int ranks_per_host : {1, 2}) {
    World world(1, GetParam(), 8);
    run_multicasting(world, program, ranks_per_host, MulticastMode::kAuto);
    EXPECT_GT(world.statistics.multicast_bytes, 0);
  }
}

TEST(MulticastOnInfiniband, WithoutIpoibTheTreeIsUsedAndTheCauseIsNamed) {
  World world(1, Technology::kInfiniband, 3);
  Job job(world);
  job.settings.multicast = MulticastMode::kOn;
  EXPECT_EQ(job.run([](Rank& rank) { Member(rank).with_hosts().broadcast(1000, 0); }), "");
  EXPECT_THAT(job.warnings, testing::Contains(Field(&fabric::Finding::message,
                                                    HasSubstr("takes an IPoIB interface"))));
}

TEST_P(Multicast, TheRootSendsLittleMoreThanOneCopy) {
  constexpr int kCount = 100'000;
  constexpr double kPayload = 4 * 8.0 * kCount;
  for_seeds(1, 9, 1, [&](World& world) {
    world.weather.lost = 5;
    run_multicasting(world, [](Rank&, Member& member) {
      for (int i = 0; i < 4; ++i) member.broadcast(kCount, 0);
    });
    EXPECT_GT(world.statistics.multicast_bytes, kPayload);
    EXPECT_LT(world.statistics.multicast_bytes + world.statistics.bytes_by_host[0], 1.2 * kPayload);
  });
}

TEST_P(Multicast, ABarrierHoldsEveryRank) {
  for_seeds(2, 11, 1, [](World& world) {
    int arrived = 0;
    run_multicasting(world, [&](Rank& rank, Member& member) {
      for (int round = 1; round <= 5; ++round) {
        rank.compute(world.random().between(0ms, 10ms));
        ++arrived;
        member.barrier();
        RAILMPI_REQUIRE(arrived >= round * rank.size());
      }
    });
    EXPECT_GT(world.statistics.multicast_bytes, 0);
  });
}

TEST_P(Multicast, ChangesNoBitOfASum) {
  for (const int hosts : {2, 3, 19}) {
    std::set<double> sums;
    for (const MulticastMode mode : {MulticastMode::kOn, MulticastMode::kOff}) {
      World world(1, GetParam(), hosts);
      const auto program = [&](Rank& rank, Member& member) {
        const datatype::TypePtr type = datatype::make_predefined(datatype::Predefined::kDouble);
        double value = (rank.id() % 3 == 0 ? 1e9 : -0.3) / (rank.id() + 7);
        member.run([&](collective::Schedule& plan) {
          collective::allreduce(plan, {{}, &value, {datatype::Operation::kSum, *type}}, 1);
        });
        sums.insert(value);
      };
      run_multicasting(world, program, 1, mode);
      EXPECT_EQ(world.statistics.multicast_bytes != 0, mode == MulticastMode::kOn);
    }
    EXPECT_EQ(sums.size(), 1) << hosts;
  }
}

TEST_P(Multicast, OneRefusedJoinMakesAllUseTheTree) {
  for_seeds(2, 4, 1, [](World& world) {
    world.hosts[2].is_refused_groups = true;
    const auto warnings = run_multicasting(world, [&](Rank& rank, Member& member) {
      broadcast_from_all(rank, member);
      RAILMPI_REQUIRE(world.memberships.empty());
    });
    EXPECT_THAT(warnings, is_one_warning("host2 could not join"));
    EXPECT_EQ(world.statistics.multicast_bytes, 0);
  });
}

TEST_P(Multicast, AHostThatHearsNothingMakesAllUseTheTree) {
  for_seeds(1, 4, 1, [](World& world) {
    world.hosts[3].misses_multicast = true;
    EXPECT_THAT(run_multicasting(world, broadcast_slowly), is_one_warning("host3 missed"));
    EXPECT_LT(world.statistics.multicast_bytes, 80 * 17'000);
  });
}

TEST_P(Multicast, OutlivesItsRail) {
  for (const Fault fault : {Fault::kCut, Fault::kLinkDown, Fault::kDeviceRemoved}) {
    for_seeds(2, 4, 2, [&](World& world) {
      const PortId port{static_cast<int>(world.random().below(4)), 0};
      world.scheduler().after(world.random().between(0ms, 300ms),
                              [&] { world.inflict(port, fault); });
      EXPECT_THAT(run_multicasting(world, broadcast_slowly), testing::Not(IsEmpty()));
    });
  }
}

TEST_P(Multicast, EachTeamHasAGroupUntilItEnds) {
  for_seeds(1, 3, 1, [](World& world) {
    const auto warnings = run_multicasting(world, [&](Rank& rank, Member& first) {
      for (engine::ContextId context = 2; context < 9; ++context) {
        Member second(rank, context);
        second.with_hosts().broadcast(3000, 1);
        first.broadcast(3000, 0);
        second.broadcast(3000, 2);
      }
    });
    EXPECT_THAT(warnings, IsEmpty());
    EXPECT_GT(world.statistics.multicast_bytes, 21 * 24'000);
  });
}

TEST_P(Multicast, AWrongCountIsAnErrorAtThatRankAlone) {
  for_seeds(1, 4, 1, [](World& world) {
    run_multicasting(world, [](Rank& rank, Member& member) {
      const Values sent = series(50'000, 0, 1);
      Values data = rank.id() == 0 ? sent : Values(rank.id() == 1 ? 10 : sent.size());
      try {
        member.run(
            [&](collective::Schedule& plan) { collective::broadcast(plan, buffer_of(data), 0); });
        RAILMPI_REQUIRE(data == sent);
      } catch (const Error& error) {
        RAILMPI_REQUIRE(rank.id() == 1 && error.error_class() == ErrorClass::kTruncate);
      }
      member.broadcast(10, 3);
    });
  });
}

TEST_P(Multicast, AutoWaitsForManyHostsAndManyCalls) {
  for (const auto& [hosts, calls, count, pays] : {std::tuple(8, 20, 100, true),
                                                  {7, 20, 100, false},
                                                  {8, 16, 100, false},
                                                  {8, 20, 9000, false}}) {
    World world(1, GetParam(), hosts);
    const auto program = [calls = calls, count = count](Rank&, Member& member) {
      for (int i = 0; i < calls; ++i) member.broadcast(count, 0);
    };
    EXPECT_THAT(run_multicasting(world, program, 1, MulticastMode::kAuto), IsEmpty());
    EXPECT_EQ(world.statistics.multicast_bytes != 0, pays) << hosts << ' ' << calls << ' ' << count;
  }
}

TEST(MulticastOnRoceV1, IsDeclinedWithTheReason) {
  World world(1, Technology::kRoceV1, 2);
  const auto warnings = run_multicasting(world, broadcast_from_all);
  ASSERT_FALSE(warnings.empty());
  EXPECT_THAT(warnings.front().message, HasSubstr("takes RoCE v2 over IPv4"));
}

TEST(MulticastOnRoce, CarriesTheClassOfService) {
  World world(1, Technology::kRoceV2, 3);
  Job job(world);
  add_ipoib(world.hosts);
  job.settings.multicast = MulticastMode::kOn;
  job.settings.path.traffic_class = 106;
  EXPECT_EQ(job.run([](Rank& rank) { Member(rank).with_hosts().broadcast(10, 0); }), "");
  EXPECT_GT(world.statistics.multicast_bytes, 0);
  EXPECT_THAT(world.statistics.markings, testing::Each(Field(&Marking::traffic_class, 106)));
}

}  // namespace
}  // namespace railmpi::sim
