#include "mpi/collectives.hpp"

#include <algorithm>

namespace railmpi::mpi {
namespace {

using collective::Operands;
using collective::Schedule;

std::optional<Buffer> buffer_of(const std::optional<Data>& data) {
  if (!data) return std::nullopt;
  return data->buffer;
}

// How many elements a rank gives to a reduction, and how many it gets.
struct Share {
  Count given;
  Count got;
};

template <typename Plan>
void run_reduction(Operand send, void* receive, Share share, Datatype& datatype, const Op& op,
                   Comm& comm, Plan plan) {
  const datatype::Type& type = *datatype.type;
  if (send) check_address("sendbuf", *send, share.given, type);
  check_address("recvbuf", receive, send ? share.got : std::max(share.given, share.got), type);
  const Operands operands{send, receive, op.on(datatype)};
  // The program's function may free the datatype.
  const Ref<Datatype> held(datatype);
  run(comm.team, [&](Schedule& schedule) { plan(schedule, operands); });
}

}  // namespace

void barrier(Comm& comm) { run(comm.team, collective::barrier); }

void bcast(const Data& data, int root, Comm& comm) {
  run(comm.team, [&](Schedule& schedule) { collective::broadcast(schedule, data.buffer, root); });
}

void gather(const std::optional<Data>& send, const Blocks& receive, int root, Comm& comm) {
  run(comm.team,
      [&](Schedule& schedule) { collective::gather(schedule, buffer_of(send), receive, root); });
}

void gatherv(const std::optional<Data>& send, const Blocks& receive, int root, Comm& comm) {
  run(comm.team,
      [&](Schedule& schedule) { collective::gatherv(schedule, buffer_of(send), receive, root); });
}

void scatter(const Blocks& send, const std::optional<Data>& receive, int root, Comm& comm) {
  run(comm.team,
      [&](Schedule& schedule) { collective::scatter(schedule, send, buffer_of(receive), root); });
}

void scatterv(const Blocks& send, const std::optional<Data>& receive, int root, Comm& comm) {
  run(comm.team,
      [&](Schedule& schedule) { collective::scatterv(schedule, send, buffer_of(receive), root); });
}

void allgather(const std::optional<Data>& send, const Blocks& receive, Comm& comm) {
  run(comm.team,
      [&](Schedule& schedule) { collective::allgather(schedule, buffer_of(send), receive); });
}

void alltoall(const std::optional<Blocks>& send, const Blocks& receive, Comm& comm) {
  run(comm.team, [&](Schedule& schedule) { collective::alltoall(schedule, send, receive); });
}

void alltoallw(const std::optional<TypedBlocks>& send, const TypedBlocks& receive, Comm& comm) {
  alltoall(send ? std::optional(send->view()) : std::nullopt, receive.view(), comm);
}

void reduce(Operand send, void* receive, Count count, Datatype& datatype, const Op& op, int root,
            Comm& comm) {
  const collective::Role role = comm.role(root);
  const auto plan = [&](Schedule& schedule, const Operands& operands) {
    collective::reduce(schedule, operands, count, root);
  };
  if (!role.root && !role.member) {
    run(comm.team, [&](Schedule& schedule) { plan(schedule, {send, receive, {}}); });
    return;
  }
  if (!send && !role.root) fail(ErrorClass::kBuffer, "sendbuf is MPI_IN_PLACE away from the root");
  run_reduction(send, receive, {role.member ? count : 0, role.root ? count : 0}, datatype, op, comm,
                plan);
}

void allreduce(Operand send, void* receive, Count count, Datatype& datatype, const Op& op,
               Comm& comm) {
  run_reduction(send, receive, {count, count}, datatype, op, comm,
                [&](Schedule& schedule, const Operands& operands) {
                  collective::allreduce(schedule, operands, count);
                });
}

void reduce_scatter(Operand send, void* receive, Numbers counts, Datatype& datatype, const Op& op,
                    Comm& comm) {
  Count total = 0;
  for (std::size_t rank = 0; rank < counts.size(); ++rank) {
    total = datatype::checked_sum(total, counts[rank]);
  }
  run_reduction(send, receive, {total, counts[comm.rank()]}, datatype, op, comm,
                [&](Schedule& schedule, const Operands& operands) {
                  collective::reduce_scatter(schedule, operands, counts);
                });
}

void reduce_scatter_block(Operand send, void* receive, Count count, Datatype& datatype,
                          const Op& op, Comm& comm) {
  run_reduction(send, receive, {datatype::checked_product(count, comm.size()), count}, datatype, op,
                comm, [&](Schedule& schedule, const Operands& operands) {
                  collective::reduce_scatter_block(schedule, operands, count);
                });
}

void scan(Operand send, void* receive, Count count, Datatype& datatype, const Op& op, Comm& comm) {
  run_reduction(send, receive, {count, count}, datatype, op, comm,
                [&](Schedule& schedule, const Operands& operands) {
                  collective::scan(schedule, operands, count);
                });
}

void exscan(Operand send, void* receive, Count count, Datatype& datatype, const Op& op,
            Comm& comm) {
  run_reduction(send, receive, {count, comm.rank() == 0 ? 0 : count}, datatype, op, comm,
                [&](Schedule& schedule, const Operands& operands) {
                  collective::exscan(schedule, operands, count);
                });
}

}  // namespace railmpi::mpi
