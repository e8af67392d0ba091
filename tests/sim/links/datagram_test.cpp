// UD connections, and how a rank shares out its queue pairs.
#include "sim/traffic.hpp"

namespace railmpi::sim {
namespace {

using testing::IsEmpty;

class Datagrams : public Scenario {};
RAILMPI_SIMULATE(Datagrams);

constexpr std::size_t kBusySize = 600 * kKiB;

void swap_with(Rank& rank, int peer, std::size_t size) {
  const Bytes data = pattern(size, rank.id());
  engine::Request send;
  rank.start_send(send, peer, 0, data);
  RAILMPI_REQUIRE(has_pattern(rank.receive(peer, 0, size), peer));
  rank.engine().wait(send);
}

TEST_P(Datagrams, AloneTheyCarryEverySizeInOrderInAnyWeather) {
  for_seeds(6, 3, 1, [](World& world) {
    world.longest_yield = 200us;
    if (world.random().percent(70)) world.weather = kStorm;
    const RandomTraffic traffic(world.random(), 3, 2, 12, {.large = 10});
    Job job(world);
    job.settings.max_connections = 0;
    EXPECT_EQ(job.run([&](Rank& rank) { traffic.run(rank); }, 1000s), "");
    EXPECT_EQ(world.statistics.reliable_qps, 0);
    for (const inspect::Traffic& row : job.traffic) EXPECT_THAT(row.path, testing::EndsWith(" UD"));
  });
}

TEST_P(Datagrams, AReplyIsTheOnlyAcknowledgement) {
  constexpr int kRounds = 200;
  for_seeds(1, 2, 1, [](World& world) {
    Job job(world);
    job.settings.max_connections = 0;
    const auto program = [](Rank& rank) {
      for (int round = 0; round < kRounds; ++round) {
        if (rank.id() == 1) rank.receive(0, 0, 8);
        rank.send(1 - rank.id(), 0, pattern(8, 0));
        if (rank.id() == 0) rank.receive(1, 0, 8);
      }
    };
    EXPECT_EQ(job.run(program), "");
    EXPECT_LT(world.statistics.datagrams, 2 * kRounds + 10);
  });
}

TEST(ShortDatagrams, AreInlineWhereTheAdapterCan) {
  constexpr int kRounds = 50;
  for (const Profile profile : {Profile::kMlx5, Profile::kMlx4, Profile::kIrdma, Profile::kHfi1}) {
    World world(1, Technology::kRoceV2, 2, 1);
    world.use(profile);
    Job job(world);
    job.settings.max_connections = 0;
    const auto program = [](Rank& rank) {
      for (int round = 0; round < kRounds; ++round) swap_with(rank, 1 - rank.id(), 8);
    };
    EXPECT_EQ(job.run(program), "");
    EXPECT_EQ(world.statistics.inline_datagrams >= 2 * kRounds, profile != Profile::kHfi1)
        << name_of(profile);
  }
}

TEST_P(Datagrams, ALostOneIsRepeatedWhileBothRanksCompute) {
  for_seeds(2, 2, 1, [](World& world) {
    Job job(world);
    job.settings.max_connections = 0;
    const auto program = [&](Rank& rank) {
      swap_with(rank, 1 - rank.id(), 8);
      if (rank.id() == 0) {
        world.weather.lost = 100;
        rank.send(1, 1, pattern(8, 1));
        rank.compute(1ms);
        world.weather.lost = 0;
        return rank.compute(10s);
      }
      rank.compute(100ms);
      RAILMPI_REQUIRE(rank.engine().probe({0, 0, 1}).has_value());
      rank.receive(0, 1, 8);
    };
    EXPECT_EQ(job.run(program), "");
  });
}

TEST_P(Datagrams, AComputingRankWhoseBuffersAreFullIsWoken) {
  for_seeds(1, 2, 1, [](World& world) {
    for (Host& host : world.hosts) host.adapter.max_srq_wr = 8;
    Job job(world);
    job.settings.max_connections = 0;
    const auto program = [&](Rank& rank) {
      swap_with(rank, 1 - rank.id(), 8);
      if (rank.id() == 1) rank.compute(400ms);
      if (rank.id() == 0) rank.compute(50ms);
      for (int i = 0; i < 140; ++i)
        rank.id() == 0 ? rank.send(1, 1, pattern(8, i)) : void(rank.receive(0, 1, 8));
      RAILMPI_REQUIRE(rank.id() == 1 || world.elapsed() < 300ms);
    };
    EXPECT_EQ(job.run(program), "");
  });
}

TEST_P(Datagrams, ABusyPeersFurtherRailGetsAQueuePairToo) {
  for_seeds(1, 3, 2, [](World& world) {
    for (Host& host : world.hosts) host.inventory.memlock_hard.reset();
    Job job(world, 2);
    job.settings.max_connections = 2;
    const auto program = [](Rank& rank) {
      for (int i = 0; i < 6 && (rank.id() == 0 || rank.id() == 2); ++i) {
        swap_with(rank, 2 - rank.id(), kBusySize);
        rank.compute(200ms);
      }
    };
    EXPECT_EQ(job.run(program), "");
    for (const int rail : {0, 1}) EXPECT_GT(world.statistics.bytes_by_rail[rail], kBusySize);
  });
}

TEST_P(Datagrams, AStoppedPeerIsWaitedForWithoutAWord) {
  for (const int rails : {1, 2}) {
    for_seeds(1, 2, rails, [](World& world) {
      world.longest_yield = 200us;
      Job job(world);
      job.settings.max_connections = 0;
      const auto program = [](Rank& rank) {
        swap_with(rank, 1 - rank.id(), 8);
        if (rank.id() == 1) rank.stop(200s);
        swap_with(rank, 1 - rank.id(), 40 * kKiB);
      };
      EXPECT_EQ(job.run(program, 202s), "");
      EXPECT_THAT(job.rail_news, IsEmpty());
      EXPECT_THAT(job.warnings, IsEmpty());
    });
  }
}

TEST_P(Datagrams, APathThatDropsOnlyFullOnesDoesNotHang) {
  for_seeds(1, 2, 1, [](World& world) {
    world.longest_yield = 200us;
    Job job(world);
    job.settings.max_connections = 0;
    const auto program = [&](Rank& rank) {
      swap_with(rank, 1 - rank.id(), 8);
      world.switch_mtus[0] = 512;
      swap_with(rank, 1 - rank.id(), 6000);
    };
    EXPECT_THAT(job.run(program), testing::HasSubstr("the peer stopped answering datagrams"));
  });
}

TEST_P(Datagrams, OneWithAnotherTokenIsIgnored) {
  for_seeds(2, 2, 1, [](World& world) {
    int changed = 0;
    // Many of those that are no handshake's get a wrong token, and wrong data.
    world.tap = [&](PortId, Bytes& datagram) {
      if (bytes_text(datagram).starts_with("RMPI") || world.random().percent(70)) return true;
      datagram.front() ^= std::byte{1};
      datagram.back() ^= std::byte{1};
      ++changed;
      return true;
    };
    Job job(world);
    job.settings.max_connections = 0;
    EXPECT_EQ(job.run([](Rank& rank) { swap_with(rank, 1 - rank.id(), 50 * kKiB); }), "");
    EXPECT_GT(changed, 3);
  });
}

// Rank 0 is busy with one peer after another, and rests in between.
void take_turns(Rank& rank, int rounds, Duration rest) {
  for (int round = 0; round < rounds; ++round) {
    for (int peer = 1; peer < rank.size(); ++peer) {
      for (int i = 0; i < 8; ++i) {
        if (rank.id() == 0 || rank.id() == peer) swap_with(rank, peer - rank.id(), kBusySize / 8);
        if (rank.id() == 0) rank.compute(rest / 8);
      }
    }
  }
}

TEST_P(Datagrams, OnlyABusyPeerGetsAQueuePair) {
  for_seeds(1, 5, 1, [](World& world) {
    Job job(world);
    job.settings.max_connections = 3;
    const auto program = [](Rank& rank) {
      for (int step = 1; step < rank.size(); ++step) {
        engine::Request send;
        rank.start_send(send, (rank.id() + step) % rank.size(), 0, pattern(8, 0));
        rank.receive((rank.id() + rank.size() - step) % rank.size(), 0, 8);
        rank.engine().wait(send);
      }
      for (int i = 0; i < 3 && rank.id() < 2; ++i) swap_with(rank, 1 - rank.id(), kBusySize);
    };
    EXPECT_EQ(job.run(program), "");
    EXPECT_EQ(world.statistics.reliable_qps, 2);
    EXPECT_GE(world.statistics.bytes_read, 2 * kBusySize);
    EXPECT_THAT(job.rail_news, IsEmpty());
  });
}

TEST_P(Datagrams, AnIdlePeerGivesItsQueuePairToABusyOne) {
  for_seeds(1, 3, 1, [](World& world) {
    world.longest_yield = 200us;
    Job job(world);
    job.settings.max_connections = 1;
    std::size_t read_before = 0;
    const auto program = [&](Rank& rank) {
      if (rank.id() != 2) swap_with(rank, 1 - rank.id(), kBusySize);
      for (int i = 0; i < 20 && rank.id() != 1; ++i) {
        read_before = i == 19 && rank.id() == 0 ? world.statistics.bytes_read : read_before;
        swap_with(rank, 2 - rank.id(), kBusySize);
        rank.compute(1s);
      }
      if (rank.id() != 2) swap_with(rank, 1 - rank.id(), 8);
    };
    EXPECT_EQ(job.run(program), "");
    EXPECT_GE(world.statistics.bytes_read - read_before, kBusySize);
    EXPECT_EQ(world.statistics.most_reliable_qps_of_a_process, 1);
    EXPECT_THAT(job.rail_news, IsEmpty());
  });
}

TEST_P(Datagrams, PeersThatTakeTurnsDoNotThrash) {
  for_seeds(1, 5, 1, [](World& world) {
    world.longest_yield = 200us;
    Job job(world);
    job.settings.max_connections = 2;
    EXPECT_EQ(job.run([](Rank& rank) { take_turns(rank, 5, 800ms); }), "");
    EXPECT_EQ(world.statistics.most_reliable_qps_of_a_process, 2);
    EXPECT_LE(world.statistics.reliable_qps,
              4 + 2 * 8);  // the two others ask in vain, ever less often
  });
}

TEST_P(Datagrams, AHostsRanksLeaveHalfOfItsQueuePairs) {
  for_seeds(1, 2, 1, [](World& world) {
    world.longest_yield = 200us;
    for (Host& host : world.hosts) host.adapter.max_qp = 40;
    Job job(world, 4);
    job.settings.tunables.rdma_promote_after = 1;
    const RandomTraffic traffic(world.random(), 8, 2, 120);
    EXPECT_EQ(job.run([&](Rank& rank) { traffic.run(rank); }), "");
    EXPECT_LE(world.statistics.most_qps_of_an_adapter, 20);
    EXPECT_GT(world.statistics.reliable_qps, 8);
  });
}

TEST_P(Datagrams, AnAdapterWithNoQueuePairLeftStillServes) {
  for (const int host : {0, 1}) {
    for_seeds(1, 2, 1, [&](World& world) {
      world.hosts[host].refuses_reliable_qps = true;
      Job job(world);
      const auto program = [](Rank& rank) {
        if (rank.id() == 0) rank.send(1, 0, pattern(kBusySize, 0));
        if (rank.id() == 1) RAILMPI_REQUIRE(has_pattern(rank.receive(0, 0, kBusySize), 0));
      };
      EXPECT_EQ(job.run(program, 1s), "");
    });
  }
}

TEST(DatagramPartitions, ShareTheBuffersOfADeviceWithoutSharedQueues) {
  World world(1, Technology::kInfiniband, 2);
  for (Host& host : world.hosts) {
    host.adapter.has_shared_receives = false;
    host.inventory.ports[0].pkeys = {0xffff, 0x8001, 0x8002};
  }
  Job job(world);
  job.settings.max_connections = 0;
  EXPECT_EQ(job.run([](Rank& rank) { swap_with(rank, 1 - rank.id(), 50 * kKiB); }), "");
  EXPECT_EQ(world.statistics.reliable_qps, 0);
}

TEST_P(Datagrams, ALimitContradictsRdmaCm) {
  for_seeds(1, 2, 1, [](World& world) {
    Job job(world);
    job.settings.max_connections = 4;
    job.settings.connect = ConnectMethod::kCm;
    EXPECT_THAT(job.run([](Rank&) {}), testing::HasSubstr("--connect cm rules out"));
  });
}

TEST(DatagramStorm, PromotionsLeaveTheFirmwareRoom) {
  constexpr int kRanks = 16;
  World world(1, Technology::kInfiniband, 2);
  world.use(Profile::kMlx5);
  world.longest_yield = 500us;
  Job job(world, kRanks);
  job.settings.max_connections = kRanks;
  job.settings.tunables.rdma_promote_after = 1;
  const auto program = [&](Rank& rank) {
    for (int round = 0; round < 3; ++round) {
      for (int step = 0; step < kRanks; ++step) swap_with(rank, rank.id() ^ kRanks ^ step, 8);
    }
  };
  EXPECT_EQ(job.run(program), "");
  EXPECT_GT(world.statistics.reliable_qps, 2 * kRanks);
  EXPECT_LT(world.statistics.reliable_qps, 2 * (6 * kRanks + world.elapsed() / 2ms));
}

TEST(DatagramStorm, HundredsOfFirstContactsAtOnceLoseNothing) {
  for (const bool gathers : {true, false}) {
    World world(1, Technology::kInfiniband, 16);
    // A slow firmware would make requests repeat, however they are paced.
    if (gathers) world.use(Profile::kMlx5);
    world.longest_yield = 500us;
    int handshake_datagrams = 0;
    world.tap = [&](PortId, Bytes& datagram) {
      handshake_datagrams += bytes_text(datagram).starts_with("RMPI") ? 1 : 0;
      return true;
    };
    Job job(world, 32);
    const auto program = [&](Rank& rank) {
      const Bytes data = pattern(3000, 1);
      if (rank.id() != 0) {
        return gathers ? rank.send(0, 0, data) : RAILMPI_REQUIRE(rank.receive(0, 0, 3000) == data);
      }
      std::deque<engine::Request> sends;
      for (int peer = 1; peer < rank.size(); ++peer) {
        if (gathers) RAILMPI_REQUIRE(rank.receive(peer, 0, 3000) == data);
        if (!gathers) rank.start_send(sends.emplace_back(), peer, 0, data);
      }
      for (const engine::Request& send : sends) rank.engine().wait(send);
    };
    EXPECT_EQ(job.run(program, 3s), "");
    EXPECT_THAT(job.warnings, IsEmpty());
    EXPECT_EQ(world.statistics.reliable_qps, 0);
    // A rank's own requests wait their turn, so their answers fit its mailbox.
    if (!gathers) {
      EXPECT_LT(handshake_datagrams, 3.2 * 16 * 32);
    }
  }
}

}  // namespace
}  // namespace railmpi::sim
