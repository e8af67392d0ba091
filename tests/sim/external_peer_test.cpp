// Jobs of one rank each, which open no network until they hear of one another.
#include "bootstrap/broker.hpp"
#include "sim/job.hpp"

namespace railmpi::sim {
namespace {

class LoneRank final : public bootstrap::Bootstrap {
 public:
  LoneRank(World& world, Process& process, bootstrap::Broker& broker)
      : world_(world), process_(process), broker_(broker) {
    job_.self.job = process.host();
    job_.local_ranks = {0};
    job_.local_cpus = 0;
    job_.host_names = {world.hosts[process.host()].inventory.host};
  }

  const bootstrap::Job& job() const override { return job_; }
  int host_of(int /*rank*/) const override { return 0; }
  int leader_of(int /*host*/) const override { return 0; }
  void exchange(ByteView /*rank_address*/, ByteView /*host_inventory*/) override {}
  Bytes rank_address(int /*rank*/) override { return {}; }
  Bytes host_inventory(int /*host*/) override { return {}; }
  void enter_barrier() override {}
  bool in_barrier() const override { return false; }
  void warn(const fabric::Finding& finding) override { abort(1, finding.code); }

  void ask(const bootstrap::Question& question, const bootstrap::OnReply& on_reply) override {
    const std::weak_ptr replies = replies_;
    broker_.ask(job_.self, question, [this, replies, on_reply](const bootstrap::Reply& reply) {
      if (replies.expired()) return;  // the rank has exited since it asked
      replies_->emplace_back(process_, [on_reply, reply] { on_reply(reply); }).start(1ms);
      process_.interrupt();
    });
  }
  void finalize(const std::vector<inspect::Traffic>& /*traffic*/) override {
    ask({bootstrap::Topic::kLeave}, [](const bootstrap::Reply&) {});
  }
  [[noreturn]] void abort(int /*status*/, std::string_view reason) override {
    world_.scheduler().fail(fmt::format("{} aborts: {}", process_.name(), reason));
    throw Killed{};
  }

 private:
  World& world_;
  Process& process_;
  bootstrap::Broker& broker_;
  bootstrap::Job job_;
  std::shared_ptr<std::list<Timer>> replies_ = std::make_shared<std::list<Timer>>();
};

// Runs a job on each host. `program` is given its host, and a way to learn of another's rank.
using Introduction = std::function<int(int host)>;
std::string run_apart(World& world, const std::function<void(Rank&, int, Introduction)>& program,
                      std::optional<int> max_connections = {}) {
  Settings settings = Job(world).settings;
  settings.max_connections = max_connections;
  bootstrap::Broker broker;
  for (int host = 0; host < std::ssize(world.hosts); ++host) {
    world.spawn(host, [&, host](Process& process) {
      LoneRank bootstrap(world, process, broker);
      engine::Engine engine(process, bootstrap, settings,
                            [&](const std::string&) { return world.hosts[host].inventory; });
      process.on_control_events([&] { engine.wake_request().raise(); });
      Rank rank(process, engine);
      program(rank, host, [&](int other) {
        const PeerName name{static_cast<std::uint32_t>(other), 0};
        return static_cast<int>(engine.known_as({name}));
      });
      engine.finish();
    });
  }
  return world.run(100s);
}

class Guests : public Scenario {};
RAILMPI_SIMULATE(Guests);

TEST_P(Guests, AMessageOutlivesItsSendersJob) {
  for (const std::size_t size : {std::size_t{8}, kMiB}) {
    for_seeds(4, 2, 1, [&](World& world) {
      const auto program = [&](Rank& rank, int host, const Introduction& introduce) {
        if (host == 0) return rank.send(introduce(1 - host), 0, pattern(size, 5));
        rank.compute(50ms);
        introduce(1 - host);
        RAILMPI_REQUIRE(has_pattern(rank.receive(0, 0, size), 5));
      };
      EXPECT_EQ(run_apart(world, program), "");
    });
  }
}

TEST_P(Guests, OneThatHasLeftIsNoFault) {
  for_seeds(4, 2, 1, [](World& world) {
    const auto program = [](Rank& rank, int host, const Introduction& introduce) {
      const int other = introduce(1 - host);
      rank.send(other, 0, pattern(8, host));
      RAILMPI_REQUIRE(has_pattern(rank.receive(0, 0, 8), 1 - host));
      if (host == 0) return;
      for (int i = 0; i < 20; ++i) {
        rank.engine().progress();
        rank.compute(10ms);
      }
      rank.send(other, 1, pattern(8, 0));
    };
    EXPECT_EQ(run_apart(world, program), "");
  });
}

TEST_P(Guests, OneThatHasLeftGivesUpItsQueuePairAndOneThatIsStoppedDoesNot) {
  constexpr std::size_t kSize = 256 * kKiB;
  for (const bool leaves : {true, false}) {
    for_seeds(1, 3, 1, [&](World& world) {
      const Bytes data = pattern(kSize, 0);
      const auto program = [&](Rank& rank, int host, const Introduction& introduce) {
        if (host == 1) {
          rank.send(introduce(0), 1, {});
          rank.receive(0, 1, 0);
          rank.compute(1s);
          if (!leaves) rank.stop(50s);
          return;
        }
        const int partner = introduce(2 - host);
        if (host == 0) {
          const int guest = introduce(1);
          rank.receive(0, 1, 0);
          rank.send(guest, 1, {});
        }
        for (int i = 0; i < 40; ++i) {
          rank.compute(1s);
          host == 0 ? rank.send(partner, 0, data)
                    : RAILMPI_REQUIRE(rank.receive(0, 0, kSize) == data);
        }
      };
      EXPECT_EQ(run_apart(world, program, 1), "");
      EXPECT_EQ(world.statistics.most_reliable_qps_of_a_process, 1);
      EXPECT_EQ(world.statistics.bytes_by_host[0] > kSize, leaves);
    });
  }
}

}  // namespace
}  // namespace railmpi::sim
