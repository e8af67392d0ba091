// MPI's collectives, on intracommunicators and intercommunicators. Each function only plans: it
// adds this rank's steps to a schedule, or throws before anything is sent. A blocking call is
//
//   pool.run(team, [&](Schedule& schedule) { broadcast(schedule, data, root); });
//
// An absent argument stands for MPI_IN_PLACE, which is refused where MPI does not allow it.
#pragma once

#include <optional>

#include "collective/blocks.hpp"
#include "collective/schedule/schedule.hpp"
#include "datatype/reduce/reduction.hpp"

namespace railmpi::collective {

void barrier(Schedule&);
void broadcast(Schedule&, const Buffer& data, int root);

void gather(Schedule&, const std::optional<Buffer>& send, const Blocks& receive, int root);
void gatherv(Schedule&, const std::optional<Buffer>& send, const Blocks& receive, int root);
void scatter(Schedule&, const Blocks& send, const std::optional<Buffer>& receive, int root);
void scatterv(Schedule&, const Blocks& send, const std::optional<Buffer>& receive, int root);

// These two serve the v and w forms as well.
void allgather(Schedule&, const std::optional<Buffer>& send, const Blocks& receive);
void alltoall(Schedule&, const Blocks* send, const Blocks& receive);

// The blocks are in the order of the neighbours.
void neighbour_allgather(Schedule&, const Neighbours&, const Buffer& send, const Blocks& receive);
void neighbour_alltoall(Schedule&, const Neighbours&, const Blocks& send, const Blocks& receive);

// Arrays of the reduction's type.
struct Operands {
  std::optional<const void*> send;
  void* receive = nullptr;
  datatype::Reduction reduction;
};

void reduce(Schedule&, const Operands&, Count count, int root);
void allreduce(Schedule&, const Operands&, Count count);
// `counts` has an entry for each rank of the local group.
void reduce_scatter(Schedule&, const Operands&, Numbers counts);
void reduce_scatter_block(Schedule&, const Operands&, Count count);
void scan(Schedule&, const Operands&, Count count);
void exscan(Schedule&, const Operands&, Count count);

}  // namespace railmpi::collective
