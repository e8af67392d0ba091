// Every algorithm, for more sizes of team than real jobs can try quickly.
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "collective/select/selection.hpp"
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

// With a seed, the ranks' hosts and the counts are drawn by it.
struct Trial {
  int ranks;
  unsigned seed = 0;
};

void PrintTo(const Trial& trial, std::ostream* out) {
  *out << trial.ranks << " ranks, seed " << trial.seed;
}

std::vector<Trial> seeded_trials() {
  std::vector<Trial> trials;
  for (unsigned seed = 1; seed <= 6; ++seed) {
    trials.push_back({3 + static_cast<int>(std::mt19937(seed)() % 12), seed});
  }
  return trials;
}

class Algorithms : public testing::TestWithParam<Trial> {
 protected:
  // Calls `check` with a tiny count, and with one just large enough for the other algorithm. A seed
  // gives counts up to twice that, each with another placement of the ranks.
  void for_each_case(Collective collective, const std::function<void(Count, bool)>& check) {
    Count large = 1;
    while (choose(kDefaultTunables, collective, 8 * large, 64) ==
           choose(kDefaultTunables, collective, 0, 64))
      large *= 2;
    for (const Count usual : {Count{0}, Count{3}, large + 1}) {
      for (const bool in_place : {false, true}) {
        const Count count = GetParam().seed == 0 ? usual : below(2 * usual + 2);
        if (GetParam().seed != 0) place_ranks();
        SCOPED_TRACE(fmt::format("count {}, in place {}", count, in_place));
        check(count, in_place);
      }
    }
  }

  int below(Count limit) { return static_cast<int>(random() % limit); }
  void place_ranks() {
    const int host_count = 1 + below(ranks);
    for (int& host : hosts) host = below(host_count);
    if (below(2) == 0) std::sort(hosts.begin(), hosts.end());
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

  void run(const std::function<void(Schedule&, int)>& plan) const {
    run_everywhere(hosts, composition,
                   [&](Schedule& schedule) { plan(schedule, schedule.rank()); });
  }
  // All of them for small messages.
  std::vector<int> roots(Count count) const {
    if (count > 3) return {ranks / 3};
    std::vector<int> all(ranks);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  const int ranks = GetParam().ranks;
  std::mt19937 random{GetParam().seed};
  std::vector<int> hosts = std::vector<int>(ranks);
  std::vector<Words> in;
  std::vector<Words> out;
};

INSTANTIATE_TEST_SUITE_P(, Algorithms,
                         testing::Values(Trial{1}, Trial{2}, Trial{3}, Trial{6}, Trial{7}, Trial{8},
                                         Trial{13}, Trial{16}, Trial{23}));
INSTANTIATE_TEST_SUITE_P(Seeded, Algorithms, testing::ValuesIn(seeded_trials()));

TEST_P(Algorithms, Broadcast) {
  for_each_case(Collective::kBroadcast, [&](Count count, bool) {
    for (const int root : roots(count)) {
      prepare(count, 0);
      const Words expected = in[root];
      run([&](Schedule& schedule, int rank) { broadcast(schedule, whole(in[rank]), root); });
      for (const Words& words : in) ASSERT_TRUE(words == expected);
    }
  });
}

TEST_P(Algorithms, GatherAndScatter) {
  for_each_case(Collective::kGather, [&](Count count, bool in_place) {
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
  for_each_case(Collective::kAllgather, [&](Count count, bool in_place) {
    prepare(count, count * ranks);
    run([&](Schedule& schedule, int rank) {
      allgather(schedule, contribution(rank, in_place), {out[rank].data(), count, *word});
    });
    for (const Words& words : out) ASSERT_TRUE(words == joined());
  });
}

TEST_P(Algorithms, Alltoall) {
  for_each_case(Collective::kAlltoall, [&](Count count, bool in_place) {
    prepare(count * ranks, count * ranks);
    if (in_place) out = in;
    run([&](Schedule& schedule, int rank) {
      const Blocks send(in[rank].data(), count, *word);
      alltoall(schedule, in_place ? std::nullopt : std::optional(send),
               {out[rank].data(), count, *word});
    });
    for (int from = 0; from < ranks; ++from) {
      for (int to = 0; to < ranks; ++to) {
        ASSERT_EQ(part(out[to], from * count, count), part(in[from], to * count, count));
      }
    }
  });
}

TEST_P(Algorithms, Reduce) {
  for_each_case(Collective::kReduce, [&](Count count, bool in_place) {
    for (int root = 0; root<ranks; root += count> 3 ? 3 : 1) {
      prepare(count, count);
      run([&](Schedule& schedule, int rank) {
        reduce(schedule, operands(rank, in_place && rank == root), count, root);
      });
      ASSERT_TRUE(out[root] == reduced(ranks)) << "root " << root;
    }
  });
}

TEST_P(Algorithms, Allreduce) {
  for_each_case(Collective::kAllreduce, [&](Count count, bool in_place) {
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
  for_each_case(Collective::kReduceScatter, [&](Count count, bool in_place) {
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
  constexpr std::size_t kRounds = 8;
  std::vector<Words> memory(kRanks, Words(kRanks));
  std::vector<int> hosts(kRanks);
  std::iota(hosts.begin(), hosts.end(), 0);
  const auto most_sent = [&](const std::function<void(Schedule&, Word*)>& plan) {
    return run_everywhere(
               hosts, composition,
               [&](Schedule& schedule) { plan(schedule, memory[schedule.rank()].data()); })
        .most;
  };
  EXPECT_EQ(most_sent([](Schedule& schedule, Word*) { barrier(schedule); }), kRounds);
  EXPECT_EQ(most_sent([](Schedule& schedule, Word* data) {
              allreduce(schedule, {std::nullopt, data, composition}, 1);
            }),
            kRounds);
  EXPECT_EQ(most_sent([](Schedule& schedule, Word* data) {
              alltoall(schedule, std::nullopt, {data, 1, *word});
            }),
            kRounds);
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
