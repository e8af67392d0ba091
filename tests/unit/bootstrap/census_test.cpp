#include "bootstrap/pmi/census.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <barrier>
#include <map>
#include <mutex>
#include <thread>

namespace railmpi::bootstrap {
namespace {

// A launcher's store, which shows a value only after the next fence and takes each key once.
class Store {
 public:
  explicit Store(int ranks) : ranks_(ranks), fence_(ranks, Publish{this}) {}

  class Client final : public Pmi {
   public:
    Client(Store& store, int rank) : store_(store), rank_(rank) {}

    Place place() const override { return {rank_, store_.ranks_}; }
    void put(std::string_view key, ByteView value) override {
      const std::scoped_lock lock(store_.mutex_);
      const Key name{rank_, key};
      EXPECT_FALSE(store_.shown_.contains(name) || store_.hidden_.contains(name));
      store_.hidden_[name].assign(value.begin(), value.end());
    }
    Bytes get(int rank, std::string_view key) override {
      ++gets;
      return store_.shown_.at(Key{rank, key});
    }
    void enter_fence() override { ++fences; }
    bool in_fence() const override { return false; }
    void await_fence() override { store_.fence_.arrive_and_wait(); }
    void finalize() override {}
    void abort(int /*status*/) override {}

    int gets = 0;
    int fences = 0;

   private:
    Store& store_;
    int rank_;
  };

 private:
  using Key = std::pair<int, std::string>;
  struct Publish {
    void operator()() const noexcept { store->shown_.merge(store->hidden_); }
    Store* store;
  };

  int ranks_;
  std::mutex mutex_;
  std::map<Key, Bytes> hidden_;
  std::map<Key, Bytes> shown_;
  std::barrier<Publish> fence_;
};

struct Taken {
  Census census;
  int most_gets = 0;
  int fences = 0;
};

Taken take(int ranks, int fan_in, const std::function<Whereabouts(int rank)>& whereabouts,
           std::optional<int> others_fan_in = {}) {
  Store store(ranks);
  Taken taken;
  std::vector<int> gets(ranks);
  std::vector<std::jthread> threads;
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      Store::Client client(store, rank);
      const Census census = take_census(client, whereabouts(rank),
                                        rank == 0 ? fan_in : others_fan_in.value_or(fan_in));
      gets[rank] = client.gets;
      if (rank == 0) taken = {Census::unpack(census.pack(), ranks), 0, client.fences};
    });
  }
  threads.clear();
  taken.most_gets = std::ranges::max(gets);
  return taken;
}

TEST(Census, NoRankReadsMoreThanAFewOthers) {
  constexpr int kRanks = 203;
  const std::array<std::function<int(int)>, 2> layouts{[](int rank) { return rank / 29; },
                                                       [](int rank) { return rank % 7; }};
  for (const auto& host_of : layouts) {
    const Taken taken = take(kRanks, 6, [&](int rank) {
      return Whereabouts{fmt::format("n{}", host_of(rank)), 1, {rank}};
    });
    EXPECT_EQ(taken.fences, 3);
    EXPECT_EQ(taken.most_gets, 3 * 5);
    ASSERT_EQ(taken.census.hosts.size(), 7);
    for (int rank = 0; rank < kRanks; ++rank) {
      const Census::Host& host = taken.census.hosts.at(taken.census.host_of_rank[rank]);
      EXPECT_EQ(host.name, fmt::format("n{}", host_of(rank)));
      EXPECT_TRUE(host.leader <= rank && host_of(host.leader) == host_of(rank));
      EXPECT_EQ(host.cpus, 29);
    }
  }
}

TEST(Census, ContainersWithOneNameAreHostsOfTheirOwn) {
  const Taken taken = take(5, 2, [](int rank) {
    return Whereabouts{"same", rank % 3 == 1 ? 8U : 9U, {0, 1, rank + 2}};
  });
  EXPECT_EQ(taken.census.host_of_rank, (std::vector{0, 1, 0, 0, 1}));
  EXPECT_EQ(taken.census.hosts.at(0).cpus, 5);
  EXPECT_EQ(taken.census.hosts.at(1).cpus, 4);
  EXPECT_EQ(taken.census.hosts.at(1).leader, 1);
}

TEST(Census, TheFanInIsThatOfRankZero) {
  for (const int of_others : {2, 256}) {
    const Taken taken = take(
        20, 3,
        [](int rank) {
          return Whereabouts{"a", 1, {rank}};
        },
        of_others);
    EXPECT_EQ(taken.fences, 3);
    EXPECT_EQ(taken.census.hosts.at(0).cpus, 20);
  }
}

TEST(Census, ALoneRankNeedsNoFence) {
  const Taken taken = take(1, 2, [](int) { return Whereabouts{"a", 1, {0}}; });
  EXPECT_EQ(taken.fences, 0);
  EXPECT_EQ(taken.census.hosts.at(0).name, "a");
}

}  // namespace
}  // namespace railmpi::bootstrap
