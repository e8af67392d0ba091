// A simulated rank's part in checked collectives over its whole job.
#pragma once

#include "collective/collectives.hpp"
#include "collective/multicast/multicast.hpp"
#include "datatype/types/constructors.hpp"
#include "sim/job.hpp"

namespace railmpi::sim {

using Values = std::vector<std::int64_t>;

inline datatype::Buffer buffer_of(const Values& values) {
  return datatype::Buffer::of(std::as_bytes(std::span(values)));
}

// first, first + step, first + 2 * step, ...
inline Values series(int count, std::int64_t first, std::int64_t step) {
  Values values(count);
  for (int i = 0; i < count; ++i) values[i] = first + i * step;
  return values;
}

class Member : NonCopyable {
 public:
  // A team that knows of no hosts.
  explicit Member(Rank& rank, engine::ContextId context = 1)
      : peers_(rank.engine().job_peers()), team_{&rank.engine(), context, rank.id(), &peers_} {}

  // Makes it what a communicator's is.
  Member& with_hosts() {
    hierarchy_ = collective::Hierarchy::of(
        size(), team_.rank, [this](int rank) { return team_.engine->host_of(rank); });
    team_.hierarchy = hierarchy_.get();
    multicast_ = collective::Multicast::of(team_);
    team_.multicast = multicast_.get();
    return *this;
  }

  template <typename Plan>
  void run(Plan&& plan) {
    pool_.run(team_, plan);
  }

  void barrier() {
    pool_.run(team_, [](collective::Schedule& schedule) { collective::barrier(schedule); });
  }

  void broadcast(int count, int root) {
    ++broadcasts_;
    Values data = team_.rank == root ? series(count, root + broadcasts_, 3) : Values(count);
    pool_.run(team_, [&](collective::Schedule& plan) {
      collective::broadcast(plan, buffer_of(data), root);
    });
    RAILMPI_REQUIRE(data == series(count, root + broadcasts_, 3));
  }

  void allreduce(int count) {
    const Values own = series(count, team_.rank, 1);
    Values sum(count);
    const collective::Operands operands{
        own.data(), sum.data(), {datatype::Operation::kSum, *type_}};
    pool_.run(team_,
              [&](collective::Schedule& plan) { collective::allreduce(plan, operands, count); });
    RAILMPI_REQUIRE(sum == series(count, size() * (size() - 1) / 2, size()));
  }

  void allgather(int count) {
    const Values own = series(count, team_.rank * count, 1);
    Values all(count * size());
    pool_.run(team_, [&](collective::Schedule& plan) {
      collective::allgather(plan, buffer_of(own), {all.data(), count, *type_});
    });
    RAILMPI_REQUIRE(all == series(count * size(), 0, 1));
  }

  // Transposes a matrix of which each rank has a row.
  void alltoall() {
    const Values row = series(size(), team_.rank * size(), 1);
    Values column(size());
    pool_.run(team_, [&](collective::Schedule& plan) {
      const collective::Blocks send(row.data(), 1, *type_);
      collective::alltoall(plan, &send, {column.data(), 1, *type_});
    });
    RAILMPI_REQUIRE(column == series(size(), team_.rank, size()));
  }

 private:
  int size() const { return peers_.size(); }

  engine::PeerList peers_;
  collective::Team team_;
  std::shared_ptr<const collective::Hierarchy> hierarchy_;
  std::unique_ptr<collective::Multicast> multicast_;
  datatype::TypePtr type_ = datatype::make_predefined(datatype::Predefined::kInt64T);
  collective::SchedulePool pool_;
  int broadcasts_ = static_cast<int>(1000 * team_.context);
};

}  // namespace railmpi::sim
