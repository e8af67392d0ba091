// Random traffic under random faults, each of which strikes at some packet's arrival. A seed costs
// little, so that ./dev soak can run very many.
#include <malloc.h>

#include "sim/traffic.hpp"

namespace railmpi::sim {
namespace {

constexpr int kSoakRails = 2;

// Strikes a few times, often again while the job is still recovering, and mends all in the end.
class Saboteur : NonCopyable {
 public:
  Saboteur(World& world, std::uint64_t spacing)
      : world_(world),
        spacing_(spacing),
        random_(world.random()),
        strikes_left_(1 + random_.below(5)),
        movable_rail_(static_cast<int>(random_.below(kSoakRails))) {
    take_aim();
    world.on_packet = [this] {
      if (strikes_left_ != 0 && packets_left_-- == 0) strike();
    };
  }

 private:
  void take_aim() { packets_left_ = random_.below(spacing_ * (random_.percent(50) ? 10 : 40)); }

  void strike() {
    --strikes_left_;
    take_aim();
    const PortId port{static_cast<int>(random_.below(world_.hosts.size())),
                      static_cast<int>(random_.below(kSoakRails))};
    auto fault = static_cast<Fault>(random_.below(static_cast<int>(Fault::kDeviceRemoved) + 1));
    // A rank hears of a new LID or mailbox through some rail that kept its own.
    const bool is_infiniband = world_.port(port).link == fabric::LinkLayer::kInfiniband;
    const bool moves =
        fault == Fault::kDeviceRemoved || (fault == Fault::kAddressLost && is_infiniband);
    if (moves && port.rail != movable_rail_) fault = Fault::kMute;
    world_.inflict(port, fault);
    const Duration length = random_.between(10us, random_.percent(30) ? 20ms : 8000ms);
    world_.scheduler().after(length, [this, port] { world_.mend(port); });
  }

  World& world_;
  std::uint64_t spacing_;
  Random& random_;
  std::uint64_t strikes_left_;
  int movable_rail_;
  std::uint64_t packets_left_ = 0;
};

void vary_the_hardware(World& world) {
  Random& random = world.random();
  world.longest_yield = 1ms;
  if (random.percent(15)) world.weather = {.lost = 10, .repeated = 10, .delayed = 10, .failed = 2};
  if (random.percent(30)) world.failed_deliveries = 2;
  for (Host& host : world.hosts) {
    if (random.percent(70)) host.inventory.memlock_hard.reset();
    if (random.percent(25)) host.refused_registration_percent = 60;
    if (random.percent(90)) host.adapter.max_srq_wr = 8;
    if (random.percent(25)) host.adapter.max_inline = 0;
    if (random.percent(25)) host.adapter.max_qp_wr = 16;
    if (random.percent(25)) host.adapter.max_message_size = 20000;
    if (random.percent(25)) host.inventory.ports[random.below(kSoakRails)].gbps = 60;
  }
}

struct SoakOutcome {
  Statistics statistics;
  std::uint64_t replays = 0;
  std::uint64_t fingerprint = 0;
};

SoakOutcome soak(std::uint64_t seed) {
  const int ranks = seed % 8 == 0 ? 3 : 2;
  World world(seed, static_cast<Technology>(seed % 3), ranks, kSoakRails);
  vary_the_hardware(world);
  // Enough small messages for write rings and bundles.
  const bool busy = seed % 10 == 1;
  for (Host& host : world.hosts) host.adapter.places_writes_in_order = busy;
  const Saboteur saboteur(world, busy ? 8 : 1);
  const RandomTraffic traffic =
      busy ? RandomTraffic(world.random(), ranks, 10, 80, {.small = 97})
           : RandomTraffic(world.random(), ranks, 2, 6, {.large = 20, .long_pause = 6});
  Job job(world);
  job.settings.outage_timeout = 200s;
  EXPECT_EQ(job.run([&](Rank& rank) { traffic.run(rank); }, 300s), "");

  SoakOutcome outcome{world.statistics, 0, world.scheduler().fingerprint()};
  std::size_t reported = 0;
  for (const bootstrap::Traffic& entry : job.traffic) {
    reported += entry.bytes;
    outcome.replays += entry.replays;
  }
  EXPECT_EQ(reported, traffic.network_bytes());
  return outcome;
}

TEST(Soak, NothingIsLostRepeatedOrReordered) {
  // Or every seed would fault its buffers in afresh.
  mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  SoakOutcome sum;
  const bool is_usual_set = for_each_seed(600, [&](std::uint64_t seed) {
    const SoakOutcome outcome = soak(seed);
    sum.statistics.delivered_but_failed += outcome.statistics.delivered_but_failed;
    sum.statistics.late_writes += outcome.statistics.late_writes;
    sum.statistics.writes += outcome.statistics.writes;
    sum.replays += outcome.replays;
  });
  fmt::print("{} frames and reads replayed, {} sends delivered but failed, {} late writes\n",
             sum.replays, sum.statistics.delivered_but_failed, sum.statistics.late_writes);
  if (!is_usual_set) return;
  EXPECT_GT(sum.replays, 500);
  EXPECT_GT(sum.statistics.writes, 500);
  EXPECT_GT(sum.statistics.delivered_but_failed, 20);
  EXPECT_GT(sum.statistics.late_writes, 10);
}

TEST(Soak, ASeedReplaysExactly) {
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    EXPECT_EQ(soak(seed).fingerprint, soak(seed).fingerprint) << seed;
  }
}

}  // namespace
}  // namespace railmpi::sim
