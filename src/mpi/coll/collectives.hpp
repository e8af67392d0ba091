// The collectives. Each function serves the blocking, nonblocking and persistent forms, and returns
// the request of the last two. An absent optional stands for MPI_IN_PLACE.
#pragma once

#include <optional>
#include <vector>

#include "collective/collectives.hpp"
#include "mpi/coll/op.hpp"
#include "mpi/comm/comm.hpp"
#include "mpi/core/runtime.hpp"

namespace railmpi::mpi {

struct Request;

using collective::Manner;

struct Blocks : collective::Blocks {
  using collective::Blocks::Blocks;
  Blocks() = default;
  Blocks(const collective::Blocks& view) : collective::Blocks(view) {}
  template <typename... Arguments>
  [[gnu::always_inline]] Blocks(const TypePtr* owner, const void* base,
                                const Arguments&... arguments)
      : collective::Blocks(base, arguments...), owner(owner) {}

  // Of their type, if the program could free that.
  const TypePtr* owner = nullptr;
};

// Blocks that each have a type of their own, as in MPI_Alltoallw.
struct TypedBlocks {
  const void* base = nullptr;
  Numbers counts;
  Numbers displacements;
  std::vector<const datatype::Type*> types{};
  // Of the types with gaps.
  std::vector<TypePtr> owners{};

  collective::Blocks view() const { return {base, counts, displacements, types}; }
};

using Operand = std::optional<const void*>;

// A blocking collective of the library's own.
template <typename Plan>
[[gnu::always_inline]] inline void run(collective::Team& team, Plan&& plan) {
  runtime().schedules.run(team, plan);
}

Request* barrier(Comm&, Manner = {});
Request* bcast(const Data&, int root, Comm&, Manner = {});
Request* gather(const std::optional<Data>& send, const Blocks& receive, int root, Comm&,
                Manner = {});
Request* gatherv(const std::optional<Data>& send, const Blocks& receive, int root, Comm&,
                 Manner = {});
Request* scatter(const Blocks& send, const std::optional<Data>& receive, int root, Comm&,
                 Manner = {});
Request* scatterv(const Blocks& send, const std::optional<Data>& receive, int root, Comm&,
                  Manner = {});
Request* allgather(const std::optional<Data>& send, const Blocks& receive, Comm&, Manner = {});
Request* alltoall(const std::optional<Blocks>& send, const Blocks& receive, Comm&, Manner = {});
Request* alltoallw(const std::optional<TypedBlocks>& send, const TypedBlocks& receive, Comm&,
                   Manner = {});

Request* neighbor_allgather(const Data& send, const Blocks& receive, Comm&, Manner = {});
Request* neighbor_alltoall(const Blocks& send, const Blocks& receive, Comm&, Manner = {});
Request* neighbor_alltoallw(const TypedBlocks& send, const TypedBlocks& receive, Comm&,
                            Manner = {});

Request* reduce(const Operand& send, void* receive, Count, Datatype&, const Op&, int root, Comm&,
                Manner = {});
Request* allreduce(const Operand& send, void* receive, Count, Datatype&, const Op&, Comm&,
                   Manner = {});
Request* reduce_scatter(const Operand& send, void* receive, Numbers counts, Datatype&, const Op&,
                        Comm&, Manner = {});
Request* reduce_scatter_block(const Operand& send, void* receive, Count, Datatype&, const Op&,
                              Comm&, Manner = {});
Request* scan(const Operand& send, void* receive, Count, Datatype&, const Op&, Comm&, Manner = {});
Request* exscan(const Operand& send, void* receive, Count, Datatype&, const Op&, Comm&,
                Manner = {});

}  // namespace railmpi::mpi
