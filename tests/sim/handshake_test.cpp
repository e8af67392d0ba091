// How connections come about, and how that fails.
#include "sim/endpoint.hpp"
#include "transport/verbs/connect/message.hpp"
#include "transport/verbs/open.hpp"

namespace railmpi::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using transport::verbs::Message;
using transport::verbs::MessageKind;

class Handshake : public Scenario {};
RAILMPI_SIMULATE(Handshake);

void idle(Endpoint&) {}

void ask(Endpoint& self, transport::Connection& connection) {
  self.send(connection, pattern(300, 1));
  self.wait_until([&] { return !self.frames.empty(); });
  RAILMPI_REQUIRE(has_pattern(self.frames[0], 2));
}

void answer(Endpoint& self) {
  self.wait_until([&] { return !self.frames.empty(); });
  RAILMPI_REQUIRE(has_pattern(self.frames[0], 1) && self.connections.size() == 1);
  self.send(self.await_connection(0), pattern(300, 2));
}

std::string converse(World& world, int answering_host = 1) {
  Endpoints all(world);
  all.add(0, [](Endpoint& self) { ask(self, self.connect(1)); });
  all.add(answering_host, answer);
  return world.run();
}

// What rank 0 is told when it tries to reach rank 1.
std::string failure_of(Endpoints& all, int rail = 0) {
  std::string reason;
  all.add(0, [&](Endpoint& self) {
    RAILMPI_REQUIRE(self.connect(1, all.plan(0, 1, rail)) == nullptr);
    reason = self.failures.at(0);
  });
  all.add(1, idle);
  EXPECT_EQ(all.world.run(), "");
  return reason;
}

TEST_P(Handshake, TakesThreeDatagrams) {
  for_seeds(5, 2, 1, [](World& world) {
    EXPECT_EQ(converse(world), "");
    EXPECT_EQ(world.statistics.datagrams, 3);
  });
}

TEST_P(Handshake, JoinsTwoRanksOfOneHost) {
  for_seeds(3, 1, 1, [](World& world) { EXPECT_EQ(converse(world, 0), ""); });
}

TEST_P(Handshake, CrossedRequestsInAStormGiveOneConnection) {
  for_seeds(100, 2, 1, [](World& world) {
    world.weather = kStorm;
    Endpoints all(world);
    for (int host = 0; host < 2; ++host) {
      all.add(host, [&](Endpoint& self) {
        self.process.compute(world.random().between(0us, world.random().percent(50) ? 10us : 30ms),
                             [&] { self.process.dispatch_control(); });
        self.send(self.connect(1 - self.rank), pattern(8, self.rank));
        self.wait_until([&] { return !self.frames.empty(); });
        // Long enough for every straggler to arrive, and every time-out to pass.
        self.process.compute(30s, [&] { self.process.dispatch_control(); });
        RAILMPI_REQUIRE(has_pattern(self.frames[0], 1 - self.rank));
        RAILMPI_REQUIRE(self.connections.size() == 1 && self.failures.empty());
      });
    }
    EXPECT_EQ(world.run(), "");
    EXPECT_EQ(world.statistics.reliable_qps, 2);
  });
}

TEST_P(Handshake, AFrameStandsInForALostConfirmation) {
  for_seeds(5, 3, 1, [](World& world) {
    world.tap = [](PortId from, Bytes& datagram) {
      return from.host != 0 || ByteReader(datagram).get<Message>().kind != MessageKind::kConfirm;
    };
    Endpoints all(world);
    all.add(0, [](Endpoint& self) { self.send(self.connect(1), pattern(8, 1)); });
    all.add(1, [](Endpoint& self) {
      self.connect(2);  // only a rank with a connection polls
      self.wait_until([&] { return !self.frames.empty(); });
      RAILMPI_REQUIRE(self.connections.contains(0));
    });
    all.add(2, idle);
    EXPECT_EQ(world.run(1s), "");
  });
}

TEST_P(Handshake, StrayDatagramsAreDropped) {
  for_seeds(10, 2, 1, [](World& world) {
    std::size_t spoiled = 0;
    std::size_t pings = 0;
    world.tap = [&](PortId, Bytes& datagram) {
      if (ByteReader(datagram).get<Message>().kind == MessageKind::kPing) {
        ++pings;
        return false;
      }
      const std::array<std::size_t, 4> checked{offsetof(Message, magic), offsetof(Message, version),
                                               offsetof(Message, proof), offsetof(Message, to)};
      const std::array<std::size_t, 3> wrong_sizes{0, sizeof(Message) - 1, 1000};
      if (spoiled < checked.size()) {
        datagram[checked[spoiled++]] ^= std::byte{1};
      } else if (spoiled < checked.size() + wrong_sizes.size()) {
        datagram.resize(wrong_sizes[spoiled++ - checked.size()]);
      }
      return true;
    };
    EXPECT_EQ(converse(world), "");
    EXPECT_EQ(world.statistics.datagrams, spoiled + pings + 3);
  });
}

TEST_P(Handshake, AWrongSecretGetsNoAnswer) {
  for_seeds(2, 2, 1, [](World& world) {
    Endpoints all(world);
    all.secrets[1] = Secret::random();
    EXPECT_THAT(failure_of(all), HasSubstr("no answer"));
    EXPECT_EQ(world.statistics.reliable_qps, 1);
    EXPECT_LT(world.elapsed(), 12s);
  });
}

TEST_P(Handshake, ADeadPathFailsInBoundedTime) {
  for_seeds(2, 2, 1, [](World& world) {
    world.cut({1, 0});
    Endpoints all(world);
    const bool has_neighbours = GetParam() != Technology::kInfiniband;
    EXPECT_THAT(failure_of(all), HasSubstr(has_neighbours ? "cannot resolve" : "no answer"));
    EXPECT_LT(world.elapsed(), 15s);
  });
}

TEST_P(Handshake, AnAnswerThatNeverArrivesIsGivenUpQuietly) {
  for_seeds(2, 2, 1, [](World& world) {
    world.tap = [](PortId from, Bytes&) { return from.host == 0; };
    Endpoints all(world);
    all.add(0, [&](Endpoint& self) { RAILMPI_REQUIRE(!self.connect(1, all.plan(0, 1))); });
    all.add(1, [&](Endpoint& self) {
      const std::size_t mailboxes = world.queue_pairs.size() - world.statistics.reliable_qps;
      self.process.compute(30s, [&] { self.process.dispatch_control(); });
      RAILMPI_REQUIRE(self.connections.empty() && self.failures.empty());
      RAILMPI_REQUIRE(world.queue_pairs.size() == mailboxes);
    });
    EXPECT_EQ(world.run(), "");
    EXPECT_EQ(world.statistics.reliable_qps, 2);
  });
}

TEST_P(Handshake, ARefusalCarriesItsCause) {
  for_seeds(2, 2, 1, [](World& world) {
    world.hosts[1].refuses_reliable_qps = true;
    Endpoints all(world);
    EXPECT_THAT(failure_of(all), HasSubstr("the peer refused: cannot create a queue pair"));
    EXPECT_LT(world.elapsed(), 5ms);
  });
}

TEST_P(Handshake, TheAddressSaysWhyAPortDidNotOpen) {
  for_seeds(1, 2, 2, [](World& world) {
    world.hosts[1].unopenable_device = "sim1";
    Endpoints all(world);
    const std::string reason = "sim1:1: cannot open the device: Permission denied";
    EXPECT_EQ(failure_of(all, 1), reason);
  });
}

TEST_P(Handshake, AnotherWireVersionIsNamed) {
  for_seeds(1, 2, 1, [](World& world) {
    Endpoints all(world);
    all.add(0, [&](Endpoint& self) {
      all.addresses[1][0] ^= std::byte{0x40};
      self.connect(1);
    });
    all.add(1, idle);
    EXPECT_THAT(world.run(), HasSubstr("different versions of RailMPI"));
  });
}

TEST_P(Handshake, EveryPacketCarriesTheRailsPartitionAndClass) {
  for_seeds(2, 2, 1, [](World& world) {
    world.hosts[0].inventory.ports[0].pkeys = {0x7fff, 0, 0x8123};
    world.hosts[1].inventory.ports[0].pkeys = {0x7fff, 0x0123};
    world.hosts[1].adapter.needs_grh = true;
    Endpoints all(world);
    all.add(0, [&](Endpoint& self) {
      fabric::RdmaRail rail = all.plan(0, 1);
      rail.ends[0].pkey_index = 2;
      rail.ends[1].pkey_index = 1;
      rail.sl = 5;
      rail.traffic_class = 106;
      rail.mtu = 512;
      RAILMPI_REQUIRE(self.connect(1, rail) != nullptr);
      ask(self, self.await_connection(1));
    });
    all.add(1, answer);
    EXPECT_EQ(world.run(), "");
    EXPECT_THAT(world.statistics.markings, ElementsAre(Marking{5, 106, 0x123}));
    EXPECT_THAT(world.statistics.path_mtus, ElementsAre(512));
  });
}

TEST_P(Handshake, BuffersShrinkUnderASmallMemlockLimit) {
  for_seeds(1, 2, 1, [](World& world) {
    for (Host& host : world.hosts) host.inventory.memlock_hard = 2304 * kKiB;
    EXPECT_EQ(converse(world), "");
  });
}

TEST_P(Handshake, TooSmallAMemlockLimitIsNamedAtTheStart) {
  for_seeds(1, 2, 1, [](World& world) {
    world.hosts[1].inventory.memlock_hard = 64 * kKiB;
    EXPECT_THAT(converse(world), HasSubstr("sim0:1: the memlock limit is 64 KiB"));
  });
}

TEST_P(Handshake, TwoRailsOfOnePeerFitTheUsualMemlockLimit) {
  for_seeds(3, 2, 2, [](World& world) {
    Endpoints all(world);
    all.add(0, [&](Endpoint& self) {
      for (int rail = 0; rail < 2; ++rail) self.start_connecting(1, all.plan(0, 1, rail));
      self.wait_until([&] { return self.connections.size() == 2; });
      Bytes memory(kMiB);
      RAILMPI_REQUIRE(self.await_connection(1).expose(memory, transport::Access::kSource));
    });
    all.add(1,
            [](Endpoint& self) { self.wait_until([&] { return self.connections.size() == 2; }); });
    EXPECT_EQ(world.run(), "");
  });
}

}  // namespace
}  // namespace railmpi::sim
