// The algorithms that work within hosts and then among their leaders.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "datatype/types/constructors.hpp"
#include "unit/collective/model_world.hpp"

namespace railmpi::collective {
namespace {

using Reals = std::vector<double>;

// Gives its left operand, unless that is zero. It associates but does not commute.
void keep_first(const datatype::UserFunction&, const void* in, void* inout, Count count) {
  const auto* left = static_cast<const double*>(in);
  auto* right = static_cast<double*>(inout);
  for (Count at = 0; at < count; ++at) right[at] = left[at] != 0 ? left[at] : right[at];
}

// The parameters are each rank's host, and whether the hosts have boards.
class AcrossHosts : public testing::TestWithParam<std::tuple<std::vector<int>, bool>> {
 protected:
  template <typename Value>
  void fill(Count count, const Value& value) {
    data.assign(ranks, Reals(count));
    for (int rank = 0; rank < ranks; ++rank) {
      for (Count at = 0; at < count; ++at) data[rank][at] = value(rank, at);
    }
  }
  Sent allreduce_in_place(const datatype::Reduction& reduction) {
    return world.run([&](Schedule& schedule) {
      Reals& own = data[schedule.rank()];
      allreduce(schedule, {std::nullopt, own.data(), reduction}, std::ssize(own));
    });
  }
  Sent reduce_in_place(const datatype::Reduction& reduction, int root) {
    return world.run([&](Schedule& schedule) {
      Reals& own = data[schedule.rank()];
      const Operands operands = schedule.rank() == root
                                    ? Operands{std::nullopt, own.data(), reduction}
                                    : Operands{own.data(), nullptr, reduction};
      reduce(schedule, operands, std::ssize(own), root);
    });
  }
  bool one_sender_per_host(const Sent& sent) const {
    std::set<int> senders_hosts;
    for (const int rank : sent.off_host) senders_hosts.insert(hosts[rank]);
    return senders_hosts.size() == sent.off_host.size();
  }

  const std::vector<int> hosts = std::get<0>(GetParam());
  ModelWorld world{{hosts, std::get<1>(GetParam())}};
  const int ranks = static_cast<int>(hosts.size());
  const datatype::TypePtr real = datatype::make_predefined(datatype::Predefined::kDouble);
  const datatype::Reduction sum{datatype::Operation::kSum, *real};
  std::vector<Reals> data;
};

INSTANTIATE_TEST_SUITE_P(
    , AcrossHosts,
    testing::Combine(testing::Values(std::vector{0, 0, 1}, std::vector{0, 0, 1, 1},
                                     std::vector{7, 2, 2, 2, 2, 2, 2, 2, 5, 5, 5},
                                     std::vector{0, 1, 2, 0, 1, 2, 0, 1},
                                     std::vector{3, 1, 1, 3, 0, 4, 5, 6, 7, 1}),
                     testing::Bool()));

TEST_P(AcrossHosts, AfterABarrierEveryRankHasHeardOfEveryOther) {
  const Sent sent = ModelWorld({hosts}).run(barrier);
  EXPECT_EQ(sent.fewest_heard_of, ranks);
  EXPECT_TRUE(one_sender_per_host(sent));
}

TEST_P(AcrossHosts, BroadcastFromEveryRoot) {
  for (int root = 0; root < ranks; ++root) {
    const Count count = root == ranks - 1 ? 66000 : 3;
    fill(count, [](int rank, Count at) { return 1e6 * rank + static_cast<double>(at); });
    const Reals expected = data[root];
    const Sent sent = world.run([&](Schedule& schedule) {
      broadcast(schedule, real->buffer(data[schedule.rank()].data(), count), root);
    });
    EXPECT_TRUE(data == std::vector(ranks, expected)) << "root " << root;
    EXPECT_TRUE(one_sender_per_host(sent));
  }
}

TEST_P(AcrossHosts, OnlyLeadersPassOnAnAllgatherOfConsecutiveRanks) {
  fill(ranks, [](int rank, Count at) { return rank == at ? rank : -1; });
  const Sent sent = world.run([&](Schedule& schedule) {
    allgather(schedule, std::nullopt, {data[schedule.rank()].data(), 1, *real});
  });
  Reals expected(ranks);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(data, std::vector(ranks, expected));
  EXPECT_EQ(one_sender_per_host(sent),
            Hierarchy::of(ranks, 0, [&](int rank) { return hosts[rank]; })->in_order());
}

TEST_P(AcrossHosts, SumsCountEveryRankOnce) {
  const auto own_bit = [](int rank, Count) { return 1 << rank; };
  for (const Count count : {3, 3000, 9000}) {
    const Reals expected(count, (1 << ranks) - 1);
    fill(count, own_bit);
    const Sent sent = allreduce_in_place(sum);
    EXPECT_TRUE(data == std::vector(ranks, expected)) << "count " << count;
    EXPECT_TRUE(one_sender_per_host(sent));
    for (int root = 0; root < ranks; ++root) {
      fill(count, own_bit);
      EXPECT_TRUE(one_sender_per_host(reduce_in_place(sum, root)));
      EXPECT_TRUE(data[root] == expected) << "count " << count << ", root " << root;
    }
  }
}

TEST_P(AcrossHosts, SumsThatRoundHaveTheSameBitsAtEveryRankAndRoot) {
  const auto awkward = [](int rank, Count at) {
    return std::sin(static_cast<double>(rank + 31 * at)) * std::pow(10, rank % 5);
  };
  for (const Count count : {50, 9000}) {
    fill(count, awkward);
    allreduce_in_place(sum);
    EXPECT_TRUE(data == std::vector(ranks, data[0]));
    fill(count, awkward);
    reduce_in_place(sum, 0);
    const Reals at_first = data[0];
    fill(count, awkward);
    reduce_in_place(sum, ranks - 1);
    EXPECT_TRUE(data[ranks - 1] == at_first);
  }
}

TEST_P(AcrossHosts, ARingSumsLongDataOnce) {
  Cluster cluster{hosts, std::get<1>(GetParam())};
  cluster.tunables.crossovers[static_cast<int>(Collective::kAllreduce)].forced = Crossover::kHuge;
  fill(1001, [](int rank, Count at) { return static_cast<double>(at << rank); });
  ModelWorld(cluster).run([&](Schedule& schedule) {
    allreduce(schedule, {std::nullopt, data[schedule.rank()].data(), sum}, 1001);
  });
  for (const Reals& sums : data) {
    for (int at = 0; at < 1001; ++at) ASSERT_EQ(sums[at], at * ((1 << ranks) - 1));
  }
}

// Element i is nonzero from rank i on, so its result says whether rank i came before those after
// it.
TEST_P(AcrossHosts, AnOperationThatDoesNotCommuteKeepsTheOrderOfRanks) {
  const datatype::Reduction first({keep_first}, *real);
  const auto staircase = [](int rank, Count at) { return rank >= at ? rank + 1 : 0; };
  Reals expected(ranks);
  std::iota(expected.begin(), expected.end(), 1);
  fill(ranks, staircase);
  allreduce_in_place(first);
  EXPECT_EQ(data, std::vector(ranks, expected));
  for (int root = 0; root < ranks; ++root) {
    fill(ranks, staircase);
    reduce_in_place(first, root);
    EXPECT_EQ(data[root], expected);
  }
}

TEST(Hierarchies, NeedSeveralHostsAndOneThatIsShared) {
  EXPECT_EQ(Hierarchy::of(4, 1, [](int) { return 9; }), nullptr);
  EXPECT_EQ(Hierarchy::of(4, 1, [](int rank) { return rank; }), nullptr);
  EXPECT_TRUE(Hierarchy::of(4, 1, [](int rank) { return rank / 2; })->in_order());
  EXPECT_FALSE(Hierarchy::of(4, 1, [](int rank) { return rank % 2; })->in_order());
}

}  // namespace
}  // namespace railmpi::collective
