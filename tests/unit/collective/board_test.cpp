// What is particular to collectives on a board: their bits, their reuse of room, and wrong counts.
#include <gmock/gmock.h>

#include <cmath>

#include "datatype/types/constructors.hpp"
#include "unit/collective/model_world.hpp"

namespace railmpi::collective {
namespace {

class OnABoard : public testing::TestWithParam<int> {
 protected:
  using Doubles = std::vector<double>;

  Cluster host(bool has_boards = true) const { return {std::vector<int>(ranks), has_boards}; }
  Buffer all_of(const Doubles& values) const {
    return type->buffer(values.data(), std::ssize(values));
  }
  // Their sums round differently in another order.
  std::vector<Doubles> awkward(Count count) const {
    std::vector<Doubles> values(ranks, Doubles(count));
    for (int rank = 0; rank < ranks; ++rank) {
      for (Count at = 0; at < count; ++at)
        values[rank][at] = std::sin(static_cast<double>(rank + 31 * at)) * std::pow(10, rank % 5);
    }
    return values;
  }

  const int ranks = GetParam();
  const datatype::TypePtr type = datatype::make_predefined(datatype::Predefined::kDouble);
  const datatype::Reduction sum{datatype::Operation::kSum, *type};
};

INSTANTIATE_TEST_SUITE_P(, OnABoard, testing::Values(2, 3, 7, 12, 21));

TEST_P(OnABoard, SumsHaveTheBitsOfMessagesWhereverTheRanksAre) {
  std::vector<Cluster> clusters{host(false), host(), host(), host(), host()};
  clusters[2].crowded = true;
  for (int rank = 0; rank < ranks; ++rank) {
    clusters[3].places.push_back({rank / 10, rank / 5, rank / 5});
    clusters[4].places.push_back({rank % 2, rank % 4, rank % 8});
  }
  for (const Count share : {1, 40, 700}) {
    const std::vector<Doubles> in = awkward(share * ranks);
    Doubles first;
    for (const Cluster& cluster : clusters) {
      std::vector<Doubles> all = in, shares = in, at_root = in;
      const auto operands = [&](const Schedule& schedule, std::vector<Doubles>& out) {
        return Operands{in[schedule.rank()].data(), out[schedule.rank()].data(), sum};
      };
      ModelWorld(cluster).run(
          {[&](Schedule& one) { allreduce(one, operands(one, all), share * ranks); },
           [&](Schedule& one) { reduce(one, operands(one, at_root), share * ranks, 1); },
           [&](Schedule& one) { reduce_scatter_block(one, operands(one, shares), share); }});
      if (first.empty()) first = all[0];
      ASSERT_TRUE(all == std::vector(ranks, first) && at_root[1] == first) << share;
      for (int rank = 0; rank < ranks; ++rank)
        ASSERT_TRUE(std::equal(&shares[rank][0], &shares[rank][0] + share, &first[rank * share]));
    }
  }
}

TEST_P(OnABoard, AReduceScatterByMessagesHoldsOnlyAFewShares) {
  constexpr Count kShare = 1000;
  const std::vector<Doubles> in = awkward(kShare * ranks);
  std::vector<Doubles> out(ranks, Doubles(kShare));
  ModelWorld(host(false)).run([&](Schedule& schedule) {
    const int rank = schedule.rank();
    reduce_scatter_block(schedule, {in[rank].data(), out[rank].data(), sum}, kShare);
    std::set<const std::byte*> rooms;
    for (const Step& step : schedule.steps()) {
      EXPECT_LE(step.to.size, kShare * sizeof(double));
      if (step.to.size != 0) rooms.insert(step.to.base);
    }
    EXPECT_LE(rooms.size(), std::bit_width(static_cast<unsigned>(ranks)) + 2);
  });
}

// A root needs no answer, so it runs ahead until its flags or its room are used up.
TEST_P(OnABoard, ARankThatRunsAheadOverwritesNothingUnread) {
  constexpr int kCollectives = 400;
  for (unsigned seed = 1; seed <= 6; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::vector<Doubles>> data, expected;
    std::vector<ModelWorld::Plan> plans;
    for (int turn = 0; turn < kCollectives; ++turn) {
      const auto count = static_cast<Count>(random() % (seed % 2 == 0 ? 14 : 1 << random() % 13));
      const int root = random() % 50 == 0 || seed == 5 ? turn % ranks : 0;
      const bool sums = seed > 4 ? random() % 2 == 0 : seed > 2;
      data.emplace_back(ranks, Doubles(count, sums ? turn : -1));
      data.back()[root].assign(count, turn);
      expected.emplace_back(ranks, Doubles(count, turn));
      if (sums) expected.back()[root].assign(count, turn * ranks);
      plans.emplace_back([=, &data, this](Schedule& schedule) {
        Doubles& own = data[turn][schedule.rank()];
        if (!sums) return broadcast(schedule, all_of(own), root);
        const auto send = schedule.rank() == root ? Operands().send : own.data();
        reduce(schedule, {send, own.data(), sum}, count, root);
      });
    }
    Cluster cluster = host();
    cluster.seed = seed;
    cluster.tunables.board_size = 64 * kKiB;
    ModelWorld(cluster).run(plans);
    EXPECT_TRUE(data == expected) << "seed " << seed;
  }
}

TEST_P(OnABoard, AWrongCountIsNoticedAndLeavesTheBoardInStep) {
  ModelWorld world(host());
  for (const auto& [count, wrong] : {std::pair(3, 4), {3, 2}, {3, 40}, {40, 3}, {100, 99}}) {
    std::vector<Doubles> data(ranks, Doubles(count + 1, 1));
    data[1].assign(wrong + 1, 1);
    const auto own = [&](const Schedule& schedule) -> Doubles& { return data[schedule.rank()]; };
    world.run([&](Schedule& schedule) {
      broadcast(schedule, type->buffer(own(schedule).data(), std::ssize(own(schedule)) - 1), 0);
    });
    EXPECT_THAT(world.misled(), testing::ElementsAre(1));
    world.run([&](Schedule& schedule) {
      allreduce(schedule, {std::nullopt, own(schedule).data(), sum}, std::ssize(own(schedule)) - 1);
    });
    EXPECT_THAT(world.misled(), testing::Contains(0));
    for (const Doubles& values : data) EXPECT_EQ(values.back(), 1) << "written past the end";

    data.assign(ranks, {2});
    world.run([&](Schedule& one) { allreduce(one, {std::nullopt, own(one).data(), sum}, 1); });
    EXPECT_EQ(data, std::vector(ranks, Doubles{2.0 * ranks}));
  }
}

}  // namespace
}  // namespace railmpi::collective
