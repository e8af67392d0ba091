// Every algorithm, for more sizes of team than real jobs can try quickly.
#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "datatype/types/constructors.hpp"
#include "unit/collective/model_world.hpp"

namespace railmpi::collective {
namespace {

using Word = std::uint64_t;
using Words = std::vector<Word>;

// A word is the map x -> a x + b on 32-bit numbers. Composing them associates but does not commute.
void compose(const datatype::UserFunction&, const void* in, void* inout, Count count) {
  const auto* left = static_cast<const std::uint32_t*>(in);
  auto* right = static_cast<std::uint32_t*>(inout);
  for (Count at = 0; at < 2 * count; at += 2) {
    right[at + 1] = left[at + 1] * right[at] + right[at + 1];
    right[at] *= left[at];
  }
}

const datatype::TypePtr word = datatype::make_predefined(datatype::Predefined::kUint64T);
const datatype::Reduction composition({compose}, *word);

Words part(const Words& words, Count first, Count count) {
  return {words.begin() + first, words.begin() + first + count};
}

enum class Means : std::uint8_t { kMessages, kBoards, kCrowdedBoards };

// With a seed, the ranks' hosts and places, the counts and the boards' tunables are drawn by it.
struct Trial {
  int ranks;
  Means means;
  unsigned seed = 0;
};

void PrintTo(const Trial& trial, std::ostream* out) {
  *out << trial.ranks << " ranks, means " << static_cast<int>(trial.means) << ", seed "
       << trial.seed;
}

std::vector<Trial> trials(Means means, const std::vector<int>& sizes) {
  std::vector<Trial> all;
  for (const int ranks : sizes) all.push_back({ranks, means});
  return all;
}

std::vector<Trial> seeded_trials() {
  std::vector<Trial> trials;
  for (unsigned seed = 1; seed <= 24; ++seed)
    trials.push_back({3 + static_cast<int>(std::mt19937(seed)() % 24), Means(seed % 3), seed});
  return trials;
}

// So that short data take every way, and the largest teams are tried quickly.
Tunables scaled_down() {
  Tunables tunables;
  for (Crossover& crossover : tunables.crossovers) {
    crossover.size = std::min(crossover.size, 2 * kKiB);
    if (crossover.huge_share != SIZE_MAX) crossover.huge_share = 256;
  }
  tunables.bytes_in_round_trip = kKiB;
  tunables.board_size = 64 * kKiB;
  tunables.board_least_piece = tunables.board_piece = 2 * kKiB;
  tunables.board_slices_from = tunables.board_crowded_slices_from = 2 * kKiB;
  tunables.board_reduce_slices_from = 4 * kKiB;
  tunables.board_relay_from = kKiB;
  return tunables;
}

class Algorithms : public testing::TestWithParam<Trial> {
 protected:
  // Calls `check` with counts for each algorithm. A seed gives counts up to twice those, each with
  // another placement of the ranks.
  void for_each_case(Count longest, const std::function<void(Count, bool)>& check) {
    // Past 30 ranks, a block for each pair of them would take seconds.
    for (const Count usual : {Count{0}, Count{3}, Count{29}, ranks > 30 ? longest / 8 : longest}) {
      for (const bool in_place : {false, true}) {
        const Count count = GetParam().seed == 0 ? usual : below(2 * usual + 2);
        if (GetParam().seed != 0 || !world) world.emplace(draw_cluster());
        SCOPED_TRACE(fmt::format("count {}, in place {}", count, in_place));
        check(count, in_place);
      }
    }
  }

  int below(Count limit) { return static_cast<int>(random() % limit); }
  Cluster draw_cluster() {
    const auto [_, means, seed] = GetParam();
    Cluster cluster{std::vector<int>(ranks), means != Means::kMessages};
    cluster.crowded = means == Means::kCrowdedBoards;
    cluster.tunables = scaled_down();
    if (seed == 0) return cluster;
    cluster.seed = random();
    cluster.tunables.board_fan_in = 4 + below(5);
    const int hosts = below(2) == 0 ? 1 : 1 + below(ranks);
    for (int& host : cluster.host_of_rank) {
      host = below(hosts);
      const int cache = below(8);
      cluster.places.push_back({cache / 4, cache / 2, cache});
    }
    if (below(2) == 0) std::ranges::sort(cluster.host_of_rank);
    if (below(2) == 0) std::ranges::sort(cluster.places);
    return cluster;
  }

  void prepare(Count inputs, Count outputs) {
    in.assign(ranks, Words(inputs));
    out.assign(ranks, Words(outputs));
    Word next = 1;
    for (Words& words : in) {
      Word* const data = words.data();
      for (Count at = 0; at < inputs; ++at) data[at] = (next += 0x9e3779b97f4a7c16);
    }
  }
  Words reduced(int first_ranks) const {
    Words result = in[first_ranks - 1];
    for (int rank = first_ranks - 2; rank >= 0; --rank) {
      compose({}, in[rank].data(), result.data(), std::ssize(result));
    }
    return result;
  }
  Words joined() const {
    Words all;
    for (const Words& words : in) all.insert(all.end(), words.begin(), words.end());
    return all;
  }

  Operands operands(int rank, bool in_place) {
    if (in_place) out[rank] = in[rank];
    return {in_place ? std::nullopt : std::optional<const void*>(in[rank].data()), out[rank].data(),
            composition};
  }
  // This rank's block, or nothing after putting it in its place in `out`.
  std::optional<Buffer> contribution(int rank, bool in_place) {
    if (!in_place) return whole(in[rank]);
    std::copy(in[rank].begin(), in[rank].end(), out[rank].begin() + rank * std::ssize(in[rank]));
    return std::nullopt;
  }
  static Buffer whole(const Words& words) { return word->buffer(words.data(), std::ssize(words)); }

  void run(const std::function<void(Schedule&, int)>& plan) {
    world->run([&](Schedule& schedule) { plan(schedule, schedule.rank()); });
    EXPECT_THAT(world->misled(), testing::IsEmpty());
  }
  // Of a small team, all of them for small messages.
  std::vector<int> roots(Count count) const {
    if (count > 3 || ranks > 17) return {ranks / 3, ranks - 1};
    std::vector<int> all(ranks);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  const int ranks = GetParam().ranks;
  std::mt19937 random{GetParam().seed};
  std::optional<ModelWorld> world;
  std::vector<Words> in;
  std::vector<Words> out;
};

const std::vector kTeamSizes{1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                             11, 12, 13, 14, 15, 16, 17, 31, 64, 130};
INSTANTIATE_TEST_SUITE_P(Messages, Algorithms,
                         testing::ValuesIn(trials(Means::kMessages, kTeamSizes)));
INSTANTIATE_TEST_SUITE_P(Boards, Algorithms, testing::ValuesIn(trials(Means::kBoards, kTeamSizes)));
INSTANTIATE_TEST_SUITE_P(Crowded, Algorithms,
                         testing::ValuesIn(trials(Means::kCrowdedBoards, {2, 3, 13, 31, 130})));
INSTANTIATE_TEST_SUITE_P(Seeded, Algorithms, testing::ValuesIn(seeded_trials()));

TEST_P(Algorithms, NoRankLeavesABarrierBeforeTheLastHasCome) {
  for (const int absent : roots(0))
    EXPECT_EQ(ModelWorld(draw_cluster()).finishers_without(absent, barrier), 0) << absent;
}

TEST_P(Algorithms, Broadcast) {
  for_each_case(9001, [&](Count count, bool) {
    for (const int root : roots(count)) {
      prepare(count, 0);
      const Words expected = in[root];
      run([&](Schedule& schedule, int rank) { broadcast(schedule, whole(in[rank]), root); });
      for (const Words& words : in) ASSERT_TRUE(words == expected);
    }
  });
}

TEST_P(Algorithms, GatherAndScatter) {
  for_each_case(601, [&](Count count, bool in_place) {
    for (const int root : roots(count)) {
      prepare(count, count * ranks);
      const Blocks blocks(out[root].data(), count, *word);
      run([&](Schedule& schedule, int rank) {
        gather(schedule, contribution(rank, in_place && rank == root), blocks, root);
      });
      ASSERT_EQ(out[root], joined());

      in.assign(ranks, Words(count));
      if (in_place) in[root] = part(out[root], root * count, count);
      run([&](Schedule& schedule, int rank) {
        const bool stays = in_place && rank == root;
        scatter(schedule, blocks, stays ? std::nullopt : std::optional(whole(in[rank])), root);
      });
      ASSERT_EQ(joined(), out[root]);
    }
  });
}

TEST_P(Algorithms, Allgather) {
  for_each_case(601, [&](Count count, bool in_place) {
    prepare(count, count * ranks);
    run([&](Schedule& schedule, int rank) {
      allgather(schedule, contribution(rank, in_place), {out[rank].data(), count, *word});
    });
    const Words expected = joined();
    for (const Words& words : out) ASSERT_TRUE(words == expected);
  });
}

TEST_P(Algorithms, Alltoall) {
  for_each_case(601, [&](Count count, bool in_place) {
    prepare(count * ranks, count * ranks);
    if (in_place) out = in;
    run([&](Schedule& schedule, int rank) {
      const Blocks send(in[rank].data(), count, *word);
      alltoall(schedule, in_place ? nullptr : &send, {out[rank].data(), count, *word});
    });
    for (int from = 0; from < ranks; ++from) {
      for (int to = 0; to < ranks; ++to) {
        ASSERT_EQ(part(out[to], from * count, count), part(in[from], to * count, count));
      }
    }
  });
}

TEST_P(Algorithms, Reduce) {
  for_each_case(3001, [&](Count count, bool in_place) {
    for (const int root : roots(count)) {
      prepare(count, count);
      run([&](Schedule& schedule, int rank) {
        reduce(schedule, operands(rank, in_place && rank == root), count, root);
      });
      ASSERT_TRUE(out[root] == reduced(ranks)) << "root " << root;
    }
  });
}

TEST_P(Algorithms, Allreduce) {
  for_each_case(3001, [&](Count count, bool in_place) {
    prepare(count, count);
    const Words expected = reduced(ranks);
    run([&](Schedule& schedule, int rank) {
      allreduce(schedule, operands(rank, in_place), count);
    });
    for (const Words& words : out) ASSERT_TRUE(words == expected);
    EXPECT_TRUE(reduced(ranks) == expected) << "an input was changed";
  });
}

TEST_P(Algorithms, ReduceScatterAndScans) {
  for_each_case(301, [&](Count count, bool in_place) {
    prepare(count * ranks, count);
    run([&](Schedule& schedule, int rank) {
      reduce_scatter_block(schedule, operands(rank, in_place), count);
    });
    const Words all = reduced(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      ASSERT_EQ(part(out[rank], 0, count), part(all, rank * count, count));
    }

    prepare(count, count);
    run([&](Schedule& schedule, int rank) { scan(schedule, operands(rank, in_place), count); });
    for (int rank = 0; rank < ranks; ++rank) ASSERT_EQ(out[rank], reduced(rank + 1));

    prepare(count, count);
    run([&](Schedule& schedule, int rank) { exscan(schedule, operands(rank, in_place), count); });
    for (int rank = 1; rank < ranks; ++rank) ASSERT_EQ(out[rank], reduced(rank));
  });
}

TEST(LargeTeam, SmallCollectivesSendFewMessages) {
  constexpr int kRanks = 200;
  std::vector<Words> memory(kRanks, Words(kRanks));
  std::vector<int> hosts(kRanks);
  std::iota(hosts.begin(), hosts.end(), 0);
  ModelWorld world({hosts});
  const auto most_sent = [&](const std::function<void(Schedule&, Word*)>& plan) {
    return world.run([&](Schedule& schedule) { plan(schedule, memory[schedule.rank()].data()); })
        .most;
  };
  // Four rounds, with three partners in each.
  EXPECT_EQ(most_sent([](Schedule& schedule, Word*) { barrier(schedule); }), 12);
  // Of 128 corners, and the result to a twin.
  EXPECT_EQ(most_sent([](Schedule& schedule, Word* data) {
              allreduce(schedule, {std::nullopt, data, composition}, 1);
            }),
            3 + 3 + 3 + 1 + 1);
  EXPECT_EQ(most_sent([](Schedule& schedule, Word* data) {
              alltoall(schedule, nullptr, {data, 1, *word});
            }),
            8);
}

// The plan of one rank of an intercommunicator, whose groups have 300 ranks and 500.
TEST(LargeTeam, SmallBlocksBetweenTwoGroupsMeetFewPeers) {
  const engine::PeerList ours(0, 300);
  const engine::PeerList theirs(300, 500);
  Words all(500);
  const Blocks blocks(all.data(), 1, *word);
  const Word own = 0;
  const Buffer data = word->buffer(&own, 1);
  const auto peers = [&](const ModelWorld::Plan& plan) {
    Team team{.local = &ours, .remote = &theirs};
    Schedule schedule;
    schedule.plan(team, plan);
    std::set<std::pair<Side, int>> met;
    for (const Step& step : schedule.steps()) met.emplace(step.side, step.rank);
    return met.size();
  };
  EXPECT_LT(peers([&](Schedule& schedule) { allgather(schedule, data, blocks); }), 20);
  EXPECT_EQ(peers([&](Schedule& schedule) { gather(schedule, {}, blocks, kThisRoot); }), 1);
  EXPECT_EQ(peers([&](Schedule& schedule) { scatter(schedule, blocks, {}, kThisRoot); }), 1);
}

TEST(LargeScatter, PassesTheBoardOnlyWhereManyRanksHaveCoresToCopyOn) {
  constexpr Count kCount = 20'000;
  for (const auto& [ranks, crowded] : {std::pair(8, false), {8, true}, {2, false}}) {
    Words all(ranks * kCount);
    std::iota(all.begin(), all.end(), 0);
    Words shares(all.size());
    ModelWorld world(
        {.host_of_rank = std::vector<int>(ranks), .has_boards = true, .crowded = crowded});
    const Sent sent = world.run([&](Schedule& schedule) {
      scatter(schedule, {all.data(), kCount, *word},
              word->buffer(&shares[schedule.rank() * kCount], kCount), 1);
    });
    EXPECT_TRUE(shares == all);
    EXPECT_EQ(sent.most, ranks == 8 && !crowded ? 7 : 0);
  }
}

TEST(LargeGather, PassesTheBoardOnlyWhereManyRanksHaveCoresToCopyOn) {
  constexpr Count kCount = 70'000;
  for (const auto& [ranks, crowded] : {std::pair(8, false), {8, true}, {2, false}}) {
    Words shares(ranks * kCount);
    std::iota(shares.begin(), shares.end(), 0);
    Words all(shares.size());
    ModelWorld world(
        {.host_of_rank = std::vector<int>(ranks), .has_boards = true, .crowded = crowded});
    const Sent sent = world.run([&](Schedule& schedule) {
      gather(schedule, word->buffer(&shares[schedule.rank() * kCount], kCount),
             {all.data(), kCount, *word}, 1);
    });
    EXPECT_TRUE(all == shares);
    EXPECT_EQ(sent.most, ranks == 8 && !crowded ? 1 : 0);
  }
}

TEST(Planning, ARefusedCollectiveLeavesTheTeamInStep) {
  const engine::PeerList peers(0, 4);
  Team team{.local = &peers};
  Schedule schedule;
  EXPECT_THROW(schedule.plan(team, [](Schedule& planned) { broadcast(planned, {}, 4); }), Error);
  EXPECT_EQ(team.sequence, Team().sequence);
}

TEST(Scratch, IsReusedAfterRecycling) {
  Scratch scratch;
  std::byte* const first = scratch.take(100);
  std::byte* const second = scratch.take(200);
  EXPECT_NE(first, second);
  scratch.recycle();
  EXPECT_EQ(scratch.take(50), first);
  EXPECT_EQ(scratch.take(200), second);
}

}  // namespace
}  // namespace railmpi::collective
