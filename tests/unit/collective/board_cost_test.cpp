// The cost of each collective on hosts larger than any that the tests run on, against what no
// algorithm can beat. Ledger has the model.
#include <gtest/gtest.h>

#include "datatype/types/constructors.hpp"
#include "unit/collective/model_world.hpp"

namespace railmpi::collective {
namespace {

// Ranks fill the cores in order.
struct Machine {
  int packages;
  int domains;
  int caches;
  int ranks;
};

void PrintTo(const Machine& machine, std::ostream* out) {
  *out << machine.ranks << " ranks, " << machine.caches << " caches, " << machine.domains
       << " NUMA domains, " << machine.packages << " packages";
}

class BoardCost : public testing::TestWithParam<Machine> {
 protected:
  // What no algorithm can avoid.
  struct Least {
    // Some rank must hear from every other.
    bool hears_all = false;
    // What some rank must fetch.
    std::size_t fetched = 0;
    // Between so many parts of the machine.
    std::function<std::size_t(std::size_t)> crossing;
  };

  static Cluster cluster() {
    const auto [packages, domains, caches, ranks] = GetParam();
    Cluster host{std::vector<int>(ranks), true};
    for (int rank = 0; rank < ranks; ++rank)
      host.places.push_back(
          {rank * packages / ranks, rank * domains / ranks, rank * caches / ranks});
    return host;
  }
  static std::size_t lines(std::size_t bytes) {
    return std::max<std::size_t>(1, round_up(bytes, kCacheLine) / kCacheLine);
  }

  // Steps are what counts for short data, and lines for long. `plan` is given the rank's two
  // buffers, each with `room` bytes.
  void expect_within_twice(bool is_long, const Least& least, std::size_t room,
                           const std::function<void(Schedule&, std::byte*, std::byte*)>& plan) {
    std::vector<Bytes> memory(2 * ranks, Bytes(room));
    const Ledger::Cost cost = world.cost_of([&](Schedule& schedule) {
      const std::size_t own = 2 * static_cast<std::size_t>(schedule.rank());
      plan(schedule, memory[own].data(), memory[own + 1].data());
    });
    std::size_t steps = 1;
    constexpr std::size_t kGrowth = Ledger::kPostsInStep + 1;
    for (std::size_t heard = kGrowth; least.hears_all && heard < ranks; heard *= kGrowth) ++steps;
    const auto expect = [&](const char* what, std::size_t counted, std::size_t bound) {
      EXPECT_GE(counted, bound) << what << ", with room for " << room << " bytes";
      EXPECT_LE(counted, 2 * bound) << what << ", with room for " << room << " bytes";
    };
    if (is_long) {
      expect("lines on the critical path", cost.lines, lines(least.fetched));
    } else {
      expect("steps", cost.steps, steps);
    }
    expect("lines between domains", cost.lines_between_domains, least.crossing(GetParam().domains));
    expect("lines between packages", cost.lines_between_packages,
           least.crossing(GetParam().packages));
  }

  const std::size_t ranks = GetParam().ranks;
  const int root = GetParam().ranks / 3;
  ModelWorld world{cluster()};
  const datatype::TypePtr byte = datatype::make_predefined(datatype::Predefined::kUint8T);
  const datatype::Reduction sum{datatype::Operation::kSum, *byte};
};

// As in EPYC and Xeon hosts with one and with several NUMA domains to a package.
INSTANTIATE_TEST_SUITE_P(, BoardCost,
                         testing::Values(Machine{2, 2, 2, 16}, Machine{2, 4, 4, 16},
                                         Machine{2, 2, 2, 64}, Machine{2, 8, 8, 64},
                                         Machine{2, 2, 16, 128}, Machine{2, 8, 16, 128},
                                         Machine{2, 8, 32, 256}, Machine{4, 8, 8, 256}));

// News must reach one part from all others, and all others from that one.
TEST_P(BoardCost, Barrier) {
  expect_within_twice(false, {true, 0, [](std::size_t parts) { return 2 * (parts - 1); }}, 0,
                      [](Schedule& schedule, std::byte*, std::byte*) { barrier(schedule); });
}

TEST_P(BoardCost, Broadcast) {
  for (const Count size : {8, 1000, 40000}) {
    expect_within_twice(
        size > 8,
        {false, std::size_t(size), [&](std::size_t parts) { return (parts - 1) * lines(size); }},
        size, [&](Schedule& schedule, std::byte* data, std::byte*) {
          broadcast(schedule, byte->buffer(data, size), root);
        });
  }
}

// For a long one, some rank must fetch about as much as it gives, and in an allreduce twice that.
TEST_P(BoardCost, ReduceAndAllreduce) {
  for (const Count size : {8, 300000}) {
    expect_within_twice(
        size > 8,
        {true, std::size_t(size), [&](std::size_t parts) { return (parts - 1) * lines(size); }},
        size, [&](Schedule& schedule, std::byte* in, std::byte* out) {
          reduce(schedule, {in, out, sum}, size, root);
        });
    expect_within_twice(size > 8,
                        {true, 2 * size * (ranks - 1) / ranks,
                         [&](std::size_t parts) { return 2 * (parts - 1) * lines(size); }},
                        size, [&](Schedule& schedule, std::byte* in, std::byte* out) {
                          allreduce(schedule, {in, out, sum}, size);
                        });
  }
}

TEST_P(BoardCost, ReduceScatter) {
  for (const Count block : {8, 1000}) {
    expect_within_twice(block > 8,
                        {true, block * (ranks - 1),
                         [&](std::size_t parts) {
                           const std::size_t exported = lines(block * ranks * (parts - 1) / parts);
                           return std::max(2 * (parts - 1), parts * exported);
                         }},
                        block * ranks, [&](Schedule& schedule, std::byte* in, std::byte* out) {
                          reduce_scatter_block(schedule, {in, out, sum}, block);
                        });
  }
}

TEST_P(BoardCost, GatherAndScatter) {
  for (const Count block : {8, 1000}) {
    const auto crossing = [&](std::size_t parts) {
      return (parts - 1) * lines(block * ranks / parts);
    };
    expect_within_twice(block > 8, {true, block * (ranks - 1), crossing}, block * ranks,
                        [&](Schedule& schedule, std::byte* in, std::byte* out) {
                          gather(schedule, byte->buffer(in, block), {out, block, *byte}, root);
                        });
    expect_within_twice(block > 8, {false, std::size_t(block), crossing}, block * ranks,
                        [&](Schedule& schedule, std::byte* in, std::byte* out) {
                          scatter(schedule, {in, block, *byte}, byte->buffer(out, block), root);
                        });
  }
}

TEST_P(BoardCost, AllgatherAndAlltoall) {
  for (const Count block : {8, 300}) {
    expect_within_twice(block > 8,
                        {true, block * (ranks - 1),
                         [&](std::size_t parts) { return (parts - 1) * lines(block * ranks); }},
                        block * ranks, [&](Schedule& schedule, std::byte* in, std::byte* out) {
                          allgather(schedule, byte->buffer(in, block), {out, block, *byte});
                        });
    expect_within_twice(
        block > 8,
        {true, block * (ranks - 1),
         [&](std::size_t parts) { return (parts - 1) * lines(block * ranks * ranks / parts); }},
        block * ranks, [&](Schedule& schedule, std::byte* in, std::byte* out) {
          const Blocks send(in, block, *byte);
          alltoall(schedule, &send, {out, block, *byte});
        });
  }
}

}  // namespace
}  // namespace railmpi::collective
