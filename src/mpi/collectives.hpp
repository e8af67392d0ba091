// The blocking collectives. An absent optional stands for MPI_IN_PLACE.
#pragma once

#include <optional>
#include <vector>

#include "collective/collectives.hpp"
#include "mpi/comm.hpp"
#include "mpi/op.hpp"
#include "mpi/runtime.hpp"

namespace railmpi::mpi {

using collective::Blocks;

// Blocks that each have a type of their own, as in MPI_Alltoallw.
struct TypedBlocks {
  const void* base = nullptr;
  Numbers counts;
  Numbers displacements;
  std::vector<const datatype::Type*> types{};

  Blocks view() const { return {base, counts, displacements, types}; }
};

using Operand = std::optional<const void*>;

template <typename Plan>
void run(collective::Team& team, Plan&& plan) {
  const EngineAccess engine;
  runtime->schedules.run(team, plan);
}

void barrier(Comm&);
void bcast(const Data&, int root, Comm&);
void gather(const std::optional<Data>& send, const Blocks& receive, int root, Comm&);
void gatherv(const std::optional<Data>& send, const Blocks& receive, int root, Comm&);
void scatter(const Blocks& send, const std::optional<Data>& receive, int root, Comm&);
void scatterv(const Blocks& send, const std::optional<Data>& receive, int root, Comm&);
void allgather(const std::optional<Data>& send, const Blocks& receive, Comm&);
void alltoall(const std::optional<Blocks>& send, const Blocks& receive, Comm&);
void alltoallw(const std::optional<TypedBlocks>& send, const TypedBlocks& receive, Comm&);

void reduce(Operand send, void* receive, Count, Datatype&, const Op&, int root, Comm&);
void allreduce(Operand send, void* receive, Count, Datatype&, const Op&, Comm&);
void reduce_scatter(Operand send, void* receive, Numbers counts, Datatype&, const Op&, Comm&);
void reduce_scatter_block(Operand send, void* receive, Count, Datatype&, const Op&, Comm&);
void scan(Operand send, void* receive, Count, Datatype&, const Op&, Comm&);
void exscan(Operand send, void* receive, Count, Datatype&, const Op&, Comm&);

}  // namespace railmpi::mpi
