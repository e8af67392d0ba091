// The limit on messages that wait for a receive, with many senders to a small limit.
#include <deque>

#include "sim/job.hpp"

namespace railmpi::sim {
namespace {

class Credit : public Scenario {
 protected:
  static constexpr std::size_t kLimit = kMiB;

  static std::string run(World& world, const std::function<void(Rank&)>& program) {
    Job job(world);
    job.settings.unexpected_limit = kLimit;
    return job.run(program);
  }
  // Takes in whatever comes, with no receive posted.
  static void listen(Rank& rank, int milliseconds = 100) {
    for (int i = 0; i < milliseconds; ++i) {
      rank.compute(1ms);
      while (rank.engine().progress()) continue;
    }
  }

  // Each sender has as little of the limit as one of 25,600 has of the default.
  void expect_a_crowd_held_back(int hosts, std::size_t size, int count) {
    const std::size_t limit = kLimit * hosts / 25;
    for_seeds(1, hosts, 1, [&](World& world) {
      Job job(world, 32);
      job.settings.unexpected_limit = limit;
      std::size_t sent = 0;
      const auto program = [&](Rank& rank) {
        if (rank.id() != 0) {
          for (int i = 0; i < count; ++i, ++sent) rank.send(0, 0, pattern(size, rank.id() + i));
          return;
        }
        listen(rank, 80 * hosts);
        const std::size_t kept = sent * (sizeof(engine::Message) + 16 + size);
        EXPECT_GT(kept, limit);
        // Modest senders may add a quarter, and so may the shares of the job and of its own host.
        EXPECT_LT(kept, limit * 7 / 4);
        for (int from = 1; from < rank.size(); ++from) {
          for (int i = 0; i < count; ++i)
            RAILMPI_REQUIRE(has_pattern(rank.receive(from, 0, size), from + i));
        }
      };
      EXPECT_EQ(job.run(program), "");
    });
  }
};
INSTANTIATE_TEST_SUITE_P(On, Credit, testing::Values(Technology::kRoceV2), technology_name);

TEST_P(Credit, FloodsFromManySendersKeepToTheLimit) {
  constexpr int kSenders = 48;
  for (const auto& [size, count] : {std::pair<std::size_t, int>{8, 400}, {8000, 20}}) {
    for_seeds(1, kSenders + 1, 1, [&, size = size, count = count](World& world) {
      std::size_t sent = 0;
      const auto program = [&](Rank& rank) {
        if (rank.id() != 0) {
          for (int i = 0; i < count; ++i, ++sent) rank.send(0, 0, pattern(size, i));
          return;
        }
        listen(rank, 300);
        const std::size_t kept = sent * (sizeof(engine::Message) + 16 + size);
        EXPECT_GT(kept, kLimit * 3 / 4);
        EXPECT_LT(kept, kLimit * 3 / 2);
        for (int from = kSenders; from > 0; --from) {
          for (int i = 0; i < count; ++i)
            RAILMPI_REQUIRE(has_pattern(rank.receive(from, 0, size), i));
        }
      };
      EXPECT_EQ(run(world, program), "");
    });
  }
}

TEST_P(Credit, OneMessageFromEachOfACrowdKeepsToTheLimit) { expect_a_crowd_held_back(25, 8000, 1); }

class Thousands : public Credit {};
INSTANTIATE_TEST_SUITE_P(Slow, Thousands, testing::Values(Technology::kRoceV2), technology_name);

TEST_P(Thousands, OfSendersOfOneMessageKeepToTheLimit) { expect_a_crowd_held_back(125, 8000, 1); }

TEST_P(Thousands, OfSendersOfSmallMessagesKeepToTheLimit) {
  expect_a_crowd_held_back(125, 100, 20);
}

TEST_P(Credit, AllMaySendBeforeAnyReceivesThoughNoShareCoversAMessage) {
  constexpr int kRanks = 40;
  constexpr std::size_t kSize = 8000;
  static_assert(engine::Credit::share_of(kLimit, kRanks) < engine::Credit::cost_of(kSize));
  for_seeds(1, kRanks, 1, [](World& world) {
    const auto program = [](Rank& rank) {
      // In all, several times the limit.
      for (int round = 0; round < 60; ++round) {
        for (int step = 1; step <= 6; ++step)
          rank.send((rank.id() + step) % kRanks, 0, pattern(kSize, round));
        for (int step = 1; step <= 6; ++step) {
          const int from = (rank.id() + kRanks - step) % kRanks;
          RAILMPI_REQUIRE(has_pattern(rank.receive(from, 0, kSize), round));
        }
      }
    };
    EXPECT_EQ(run(world, program), "");
  });
}

TEST_P(Credit, ThatOthersHoldLeavesTheWholeLimitToMessages) {
  constexpr int kHolders = 20;
  constexpr std::size_t kSize = 4000;
  for (const bool holders_stop : {false, true}) {
    for_seeds(1, kHolders + 2, 1, [&](World& world) {
      const Bytes data = pattern(kSize, 0);
      const int count = static_cast<int>(kLimit * 9 / 10 / kSize);
      const auto program = [&](Rank& rank) {
        if (rank.id() > 1) {
          rank.receive(0, 1, 0);
          for (int i = 0; i < 60; ++i) rank.send(0, 0, data);
          if (holders_stop) rank.stop(50s);
          rank.receive(0, 1, 0);
        } else if (rank.id() == 1) {
          rank.receive(0, 1, 0);
          for (int i = 0; i < count; ++i) rank.send(0, 0, data);
          rank.send(0, 1, {});
        } else {
          for (int from = 2; from < rank.size(); ++from) {
            rank.send(from, 1, {});
            for (int i = 0; i < 60; ++i) rank.receive(from, 0, kSize);
          }
          rank.send(1, 1, {});
          // This comes only if all before it were buffered.
          rank.receive(1, 1, 0);
          RAILMPI_REQUIRE(world.elapsed() < 10s);
          for (int i = 0; i < count; ++i) rank.receive(1, 0, kSize);
          for (int to = 2; to < rank.size(); ++to) rank.send(to, 1, {});
        }
      };
      EXPECT_EQ(run(world, program), "");
    });
  }
}

TEST_P(Credit, AFloodLeavesRoomForOthers) {
  for_seeds(1, 3, 1, [](World& world) {
    const Bytes data = pattern(8000, 0);
    const auto program = [&](Rank& rank) {
      for (int i = 0; i < 300 && rank.id() == 2; ++i) rank.send(0, 0, data);
      if (rank.id() == 2) return;
      listen(rank);
      for (int round = 0; round < 100; ++round) {
        rank.send(1 - rank.id(), 0, data);
        rank.receive(1 - rank.id(), 0, data.size());
      }
      for (int i = 0; i < 300 && rank.id() == 0; ++i) rank.receive(2, 0, data.size());
    };
    EXPECT_EQ(run(world, program), "");
  });
}

TEST_P(Credit, EnvelopesAreHeldBackUntilOneOfThemMayBeAwaited) {
  constexpr std::size_t kCount = 20'000;
  for (const bool probes : {false, true}) {
    for_seeds(1, 3, 1, [&](World& world) {
      const auto program = [&](Rank& rank) {
        engine::Engine& engine = rank.engine();
        if (rank.id() == 2) return listen(rank, 200), rank.send(0, 0, {});
        if (rank.id() == 1) {
          std::deque<engine::Request> sends(kCount + 1);
          for (std::size_t i = 0; i <= kCount; ++i)
            rank.start_send(sends[i], 0, i == kCount ? 1 : 0, {}, engine::SendMode::kSynchronous);
          for (const engine::Request& send : sends) engine.wait(send);
          return;
        }
        engine.name_sources_by([](const engine::Envelope& pattern) { return pattern.source; });
        rank.receive(2, 0, 0);
        const std::size_t kept = engine.inspect().unmatched_count;
        EXPECT_NEAR(kept * (sizeof(engine::Message) + sizeof(engine::wire::Rts)), kLimit,
                    kLimit / 8.0);
        if (probes) engine.wait_until([&] { return engine.probe({0, 1, 1}).has_value(); });
        rank.receive(1, 1, 0);
        for (std::size_t i = 0; i < kCount; ++i) rank.receive(1, 0, 0);
      };
      EXPECT_EQ(run(world, program), "");
    });
  }
}

TEST_P(Credit, AStreamAsksAheadAndSeldom) {
  constexpr std::size_t kCount = 3000;
  for_seeds(1, 2, 1, [](World& world) {
    const Bytes data = pattern(1000, 0);
    const auto program = [&](Rank& rank) {
      rank.send(1 - rank.id(), 0, {});
      rank.receive(1 - rank.id(), 0, 0);
      for (std::size_t i = 0; i < kCount; ++i) {
        if (rank.id() == 1) rank.receive(0, 0, data.size());
        engine::Request request;
        rank.start_send(request, 1 - rank.id(), 0, data);
        RAILMPI_REQUIRE(request.done());
        if (rank.id() == 0) rank.receive(1, 0, data.size());
      }
    };
    EXPECT_EQ(run(world, program), "");
    EXPECT_LT(world.statistics.sends, 2 * kCount * 105 / 100);
  });
}

}  // namespace
}  // namespace railmpi::sim
