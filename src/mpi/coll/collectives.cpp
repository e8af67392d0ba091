#include "mpi/coll/collectives.hpp"

#include <algorithm>

#include "mpi/coll/collective_request.hpp"
#include "mpi/core/dialect.hpp"

namespace railmpi::mpi {
namespace {

using collective::Operands;
using collective::Schedule;
using Types = std::vector<TypePtr>;

// These visit the types of an argument that the program could free.
void for_each_type(const Datatype& datatype, const auto& visit) {
  if (!datatype.predefined()) visit(datatype.type);
}

void for_each_type(const Data& data, const auto& visit) {
  if (!data.buffer.contiguous() && data.datatype != nullptr) for_each_type(*data.datatype, visit);
}

void for_each_type(const Blocks& blocks, const auto& visit) {
  if (blocks.owner != nullptr) visit(*blocks.owner);
}

void for_each_type(const TypedBlocks& blocks, const auto& visit) {
  std::ranges::for_each(blocks.owners, visit);
}

template <typename T>
void for_each_type(const std::optional<T>& argument, const auto& visit) {
  if (argument) for_each_type(*argument, visit);
}

// `typed` are the arguments whose types the plan uses. Even during a blocking call, another thread
// or a reduction's function may free those.
template <typename Plan, typename... Typed>
[[gnu::noinline]] Request* perform_keeping_types(Manner manner, Comm& comm, const Plan& plan,
                                                 const Typed&... typed) {
  Types kept;
  (for_each_type(typed, [&](const TypePtr& type) { kept.push_back(type); }), ...);
  if (manner == Manner::kBlocking) {
    run(comm.team, plan);
    return nullptr;
  }
  const bool persistent = manner == Manner::kPersistent;
  auto activity = std::make_unique<CollectiveActivity>(comm.team, plan, persistent);
  activity->keep(std::move(kept));
  return &(persistent ? persistent_request : started_request)(&comm, std::move(activity));
}

template <typename Plan, typename... Typed>
[[gnu::always_inline]] inline Request* perform(Manner manner, Comm& comm, const Plan& plan,
                                               const Typed&... typed) {
  bool needs_keeping = manner != Manner::kBlocking;
  (for_each_type(typed, [&](const TypePtr&) { needs_keeping = true; }), ...);
  if (needs_keeping) return perform_keeping_types(manner, comm, plan, typed...);
  run(comm.team, plan);
  return nullptr;
}

[[gnu::always_inline]] inline std::optional<Buffer> buffer_of(const std::optional<Data>& data) {
  if (!data) return std::nullopt;
  return data->buffer;
}

// Returns if the call is to go on as if it had MPI_IN_PLACE.
[[gnu::cold, gnu::noinline]] void excuse_alias(bool is_harmless) {
  if (is_harmless && dialect().is_lenient) return;
  fail(ErrorClass::kBuffer, "sendbuf and recvbuf are the same memory, which needs MPI_IN_PLACE");
}

// Finds the overlap that programs commit by mistake: this rank's own block, in both buffers.
[[gnu::always_inline]] inline bool is_excused_alias(const Buffer& one, const Buffer& other,
                                                    bool is_harmless = true) {
  if (one.base != other.base || one.layout != other.layout || one.size == 0 || other.size == 0) {
    return false;
  }
  excuse_alias(is_harmless);
  return true;
}

[[gnu::always_inline]] inline bool is_own_block(const Comm& comm, const std::optional<Data>& own,
                                                const Blocks& all) {
  return own && !comm.inter() && is_excused_alias(own->buffer, all[comm.rank()]);
}

// An alltoall in place is another exchange, to which every rank would have to agree.
[[gnu::always_inline]] inline bool is_lone_ranks_block(const Comm& comm,
                                                       const collective::Blocks& send,
                                                       const collective::Blocks& receive) {
  return !comm.inter() &&
         is_excused_alias(send[comm.rank()], receive[comm.rank()], comm.size() == 1);
}

// Other libraries copy a short block into its place, and then gather the places whole.
[[gnu::cold, gnu::noinline]] Request* allgather_short(const Data& send, const Blocks& receive,
                                                      Comm& comm, Manner manner) {
  const auto plan = [&](Schedule& schedule) {
    schedule.copy(send.buffer, receive[comm.rank()]);
    schedule.wait();
    collective::allgather(schedule, std::nullopt, receive);
  };
  return perform(manner, comm, plan, send, receive);
}

// How many elements a rank gives to a reduction, and how many it gets.
struct Share {
  Count given;
  Count got;
};

[[gnu::always_inline]] inline Operands checked_operands(const Operand& send, void* receive,
                                                        Share share, Datatype& datatype,
                                                        const Op& op) {
  const datatype::Type& type = *datatype.type;
  if (send) check_address("sendbuf", *send, share.given, type);
  check_address("recvbuf", receive, send ? share.got : std::max(share.given, share.got), type);
  if (send == receive && share.given != 0 && share.got != 0 && type.size() != 0) {
    excuse_alias(true);
    return {std::nullopt, receive, op.on(datatype)};
  }
  // NOLINTNEXTLINE(bugprone-optional-value-conversion): a wide copy would stall, as a Buffer's does
  return {send ? Operand(*send) : std::nullopt, receive, op.on(datatype)};
}

template <typename Plan>
[[gnu::always_inline]] inline Request* perform_with(const Op& op, Manner manner, Comm& comm,
                                                    const Plan& plan, Datatype& datatype) {
  HeldHandle held = op.hold_handle_of(datatype);
  Request* request = perform(manner, comm, plan, datatype);
  if (request != nullptr) {
    static_cast<CollectiveActivity&>(*request->activity).keep(std::move(held));
  }
  return request;
}

// Calls algorithm(schedule, operands, rest...).
template <typename Algorithm, typename... Rest>
[[gnu::always_inline]] inline Request* perform_reduction(Manner manner, const Operand& send,
                                                         void* receive, Share share,
                                                         Datatype& datatype, const Op& op,
                                                         Comm& comm, Algorithm& algorithm,
                                                         const Rest&... rest) {
  const Operands operands = checked_operands(send, receive, share, datatype, op);
  const auto plan = [&](Schedule& schedule) { algorithm(schedule, operands, rest...); };
  return perform_with(op, manner, comm, plan, datatype);
}

}  // namespace

Request* barrier(Comm& comm, Manner manner) { return perform(manner, comm, collective::barrier); }

Request* bcast(const Data& data, int root, Comm& comm, Manner manner) {
  const auto plan = [&](Schedule& schedule) { collective::broadcast(schedule, data.buffer, root); };
  return perform(manner, comm, plan, data);
}

Request* gather(const std::optional<Data>& send, const Blocks& receive, int root, Comm& comm,
                Manner manner) {
  if (root == comm.rank() && is_own_block(comm, send, receive)) {
    return gather(std::nullopt, receive, root, comm, manner);
  }
  const auto plan = [&](Schedule& schedule) {
    collective::gather(schedule, buffer_of(send), receive, root);
  };
  return perform(manner, comm, plan, send, receive);
}

Request* gatherv(const std::optional<Data>& send, const Blocks& receive, int root, Comm& comm,
                 Manner manner) {
  if (root == comm.rank() && is_own_block(comm, send, receive)) {
    return gatherv(std::nullopt, receive, root, comm, manner);
  }
  const auto plan = [&](Schedule& schedule) {
    collective::gatherv(schedule, buffer_of(send), receive, root);
  };
  return perform(manner, comm, plan, send, receive);
}

Request* scatter(const Blocks& send, const std::optional<Data>& receive, int root, Comm& comm,
                 Manner manner) {
  if (root == comm.rank() && is_own_block(comm, receive, send)) {
    return scatter(send, std::nullopt, root, comm, manner);
  }
  const auto plan = [&](Schedule& schedule) {
    collective::scatter(schedule, send, buffer_of(receive), root);
  };
  return perform(manner, comm, plan, send, receive);
}

Request* scatterv(const Blocks& send, const std::optional<Data>& receive, int root, Comm& comm,
                  Manner manner) {
  if (root == comm.rank() && is_own_block(comm, receive, send)) {
    return scatterv(send, std::nullopt, root, comm, manner);
  }
  const auto plan = [&](Schedule& schedule) {
    collective::scatterv(schedule, send, buffer_of(receive), root);
  };
  return perform(manner, comm, plan, send, receive);
}

Request* allgather(const std::optional<Data>& send, const Blocks& receive, Comm& comm,
                   Manner manner) {
  if (is_own_block(comm, send, receive)) return allgather(std::nullopt, receive, comm, manner);
  if (send && !comm.inter() && send->buffer.size < receive[comm.rank()].size) {
    return allgather_short(*send, receive, comm, manner);
  }
  const auto plan = [&](Schedule& schedule) {
    collective::allgather(schedule, buffer_of(send), receive);
  };
  return perform(manner, comm, plan, send, receive);
}

Request* alltoall(const std::optional<Blocks>& send, const Blocks& receive, Comm& comm,
                  Manner manner) {
  if (send && is_lone_ranks_block(comm, *send, receive)) {
    return alltoall(std::nullopt, receive, comm, manner);
  }
  const auto plan = [&](Schedule& schedule) {
    collective::alltoall(schedule, send ? &*send : nullptr, receive);
  };
  return perform(manner, comm, plan, send, receive);
}

Request* alltoallw(const std::optional<TypedBlocks>& send, const TypedBlocks& receive, Comm& comm,
                   Manner manner) {
  if (send && is_lone_ranks_block(comm, send->view(), receive.view())) {
    return alltoallw(std::nullopt, receive, comm, manner);
  }
  const auto plan = [&](Schedule& schedule) {
    const collective::Blocks blocks = send ? send->view() : collective::Blocks();
    collective::alltoall(schedule, send ? &blocks : nullptr, receive.view());
  };
  return perform(manner, comm, plan, send, receive);
}

Request* neighbor_allgather(const Data& send, const Blocks& receive, Comm& comm, Manner manner) {
  const auto plan = [&](Schedule& schedule) {
    collective::neighbour_allgather(schedule, comm.neighbours(), send.buffer, receive);
  };
  return perform(manner, comm, plan, send, receive);
}

Request* neighbor_alltoall(const Blocks& send, const Blocks& receive, Comm& comm, Manner manner) {
  const auto plan = [&](Schedule& schedule) {
    collective::neighbour_alltoall(schedule, comm.neighbours(), send, receive);
  };
  return perform(manner, comm, plan, send, receive);
}

Request* neighbor_alltoallw(const TypedBlocks& send, const TypedBlocks& receive, Comm& comm,
                            Manner manner) {
  const auto plan = [&](Schedule& schedule) {
    collective::neighbour_alltoall(schedule, comm.neighbours(), send.view(), receive.view());
  };
  return perform(manner, comm, plan, send, receive);
}

Request* reduce(const Operand& send, void* receive, Count count, Datatype& datatype, const Op& op,
                int root, Comm& comm, Manner manner) {
  const collective::Role role = comm.role(root);
  if (!role.root && !role.member) return perform(manner, comm, [](Schedule&) {});
  if (!send && !role.root) {
    if (count != 0) fail(ErrorClass::kBuffer, "sendbuf is MPI_IN_PLACE away from the root");
    return reduce(Operand(receive), nullptr, count, datatype, op, root, comm, manner);
  }
  const Share share{role.member ? count : 0, role.root ? count : 0};
  return perform_reduction(manner, send, receive, share, datatype, op, comm, collective::reduce,
                           count, root);
}

Request* allreduce(const Operand& send, void* receive, Count count, Datatype& datatype,
                   const Op& op, Comm& comm, Manner manner) {
  return perform_reduction(manner, send, receive, {count, count}, datatype, op, comm,
                           collective::allreduce, count);
}

Request* reduce_scatter(const Operand& send, void* receive, Numbers counts, Datatype& datatype,
                        const Op& op, Comm& comm, Manner manner) {
  Count total = 0;
  for (std::size_t rank = 0; rank < counts.size(); ++rank) {
    total = datatype::checked_sum(total, counts[rank]);
  }
  return perform_reduction(manner, send, receive, {total, counts[comm.rank()]}, datatype, op, comm,
                           collective::reduce_scatter, counts);
}

Request* reduce_scatter_block(const Operand& send, void* receive, Count count, Datatype& datatype,
                              const Op& op, Comm& comm, Manner manner) {
  const Share share{datatype::checked_product(count, comm.size()), count};
  return perform_reduction(manner, send, receive, share, datatype, op, comm,
                           collective::reduce_scatter_block, count);
}

Request* scan(const Operand& send, void* receive, Count count, Datatype& datatype, const Op& op,
              Comm& comm, Manner manner) {
  return perform_reduction(manner, send, receive, {count, count}, datatype, op, comm,
                           collective::scan, count);
}

Request* exscan(const Operand& send, void* receive, Count count, Datatype& datatype, const Op& op,
                Comm& comm, Manner manner) {
  // Rank 0 gets nothing, but must not go on alone when the others refuse an alias.
  const Share share{count, comm.rank() == 0 && send != receive ? 0 : count};
  return perform_reduction(manner, send, receive, share, datatype, op, comm, collective::exscan,
                           count);
}

}  // namespace railmpi::mpi
