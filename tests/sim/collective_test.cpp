// Collectives on a hundred ranks, where every connection is made in the middle of one.
#include "collective/collectives.hpp"
#include "datatype/constructors.hpp"
#include "sim/job.hpp"

namespace railmpi::sim {
namespace {

using collective::Schedule;
using Values = std::vector<std::int64_t>;

class Collectives : public Scenario {};
RAILMPI_SIMULATE(Collectives);

datatype::Buffer buffer_of(const Values& values) {
  return datatype::Buffer::of(std::as_bytes(std::span(values)));
}

// first, first + step, first + 2 * step, ...
Values series(int count, std::int64_t first, std::int64_t step) {
  Values values(count);
  for (int i = 0; i < count; ++i) values[i] = first + i * step;
  return values;
}

class Member {
 public:
  explicit Member(Rank& rank)
      : peers_(rank.engine().job_peers()), team_{&rank.engine(), 1, rank.id(), &peers_} {}

  void barrier() {
    pool_.run(team_, [](Schedule& schedule) { collective::barrier(schedule); });
  }

  void broadcast(int count, int root) {
    Values data = team_.rank == root ? series(count, root, 3) : Values(count);
    pool_.run(team_, [&](Schedule& plan) { collective::broadcast(plan, buffer_of(data), root); });
    RAILMPI_REQUIRE(data == series(count, root, 3));
  }

  void allreduce(int count) {
    const Values own = series(count, team_.rank, 1);
    Values sum(count);
    const collective::Operands operands{
        own.data(), sum.data(), {datatype::Operation::kSum, *type_}};
    pool_.run(team_, [&](Schedule& plan) { collective::allreduce(plan, operands, count); });
    RAILMPI_REQUIRE(sum == series(count, size() * (size() - 1) / 2, size()));
  }

  void allgather(int count) {
    const Values own = series(count, team_.rank * count, 1);
    Values all(count * size());
    pool_.run(team_, [&](Schedule& plan) {
      collective::allgather(plan, buffer_of(own), {all.data(), count, *type_});
    });
    RAILMPI_REQUIRE(all == series(count * size(), 0, 1));
  }

  // Transposes a matrix of which each rank has a row.
  void alltoall() {
    const Values row = series(size(), team_.rank * size(), 1);
    Values column(size());
    pool_.run(team_, [&](Schedule& plan) {
      collective::alltoall(plan, collective::Blocks(row.data(), 1, *type_),
                           {column.data(), 1, *type_});
    });
    RAILMPI_REQUIRE(column == series(size(), team_.rank, size()));
  }

 private:
  int size() const { return peers_.size(); }

  engine::PeerList peers_;
  collective::Team team_;
  datatype::TypePtr type_ = datatype::make_predefined(datatype::Predefined::kInt64T);
  collective::SchedulePool pool_;
};

TEST_P(Collectives, OnAHundredRanks) {
  for_seeds(1, 25, 1, [](World& world) {
    world.weather = {.lost = 5, .repeated = 5, .delayed = 1};
    int arrived = 0;
    const auto program = [&](Rank& rank) {
      Member member(rank);
      rank.compute(world.random().between(0ms, 10ms));
      ++arrived;
      member.barrier();
      RAILMPI_REQUIRE(arrived == rank.size());
      for (const int count : {1, 20'000}) {
        member.broadcast(count, 37);
        member.allreduce(count);
      }
      member.allgather(10);
      member.alltoall();
    };
    EXPECT_EQ(Job(world, 4).run(program), "");
  });
}

}  // namespace
}  // namespace railmpi::sim
