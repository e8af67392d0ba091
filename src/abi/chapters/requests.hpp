// What the entry points of api/functions/requests.txt use.
#pragma once

#include "abi/entry.hpp"
#include "mpi/p2p/generalized.hpp"
#include "mpi/p2p/partitioned.hpp"

namespace railmpi::abi {

inline mpi::ErrorOwner* owner_of(MPI_Request handle) {
  const mpi::Request* found = mpi::instance->requests.find(Traits::to_integer(handle));
  return found != nullptr ? found->owner.get() : nullptr;
}

inline mpi::Request* optional_request(const char* name, MPI_Request handle) {
  return handle == MPI_REQUEST_NULL ? nullptr : &request(name, handle);
}

inline mpi::Partitions partitions_of(const void* base, int partitions, MPI_Count count,
                                     mpi::Datatype& datatype) {
  any_data("buf", base, datatype::checked_product(partitions, count), datatype);
  return {base, partitions, count, mpi::Ref(datatype)};
}

inline mpi::Request& psend_init(const void* base, int partitions, MPI_Count count,
                                mpi::Datatype& datatype, int dest, int tag, mpi::Comm& comm,
                                const mpi::Info* /*hints*/) {
  return mpi::psend_init(partitions_of(base, partitions, count, datatype), dest, tag, comm);
}

inline mpi::Request& precv_init(void* base, int partitions, MPI_Count count,
                                mpi::Datatype& datatype, int source, int tag, mpi::Comm& comm,
                                const mpi::Info* /*hints*/) {
  return mpi::precv_init(partitions_of(base, partitions, count, datatype), source, tag, comm);
}

inline int query_status(MPI_Grequest_query_function* query, void* state, mpi::Status& result) {
  MPI_Status filled{};
  Statuses(&filled).set(0, {});
  const int code = query(state, &filled);
  result = Traits::get_private(filled);
  result.source = filled.MPI_SOURCE == MPI_ANY_SOURCE  ? mpi::kAnySource
                  : filled.MPI_SOURCE == MPI_PROC_NULL ? mpi::kProcNull
                                                       : filled.MPI_SOURCE;
  result.tag = filled.MPI_TAG == MPI_ANY_TAG ? mpi::kAnyTag : filled.MPI_TAG;
  return code;
}

inline mpi::Request& grequest_start(MPI_Grequest_query_function* query,
                                    MPI_Grequest_free_function* free,
                                    MPI_Grequest_cancel_function* cancel, void* state) {
  return mpi::grequest_start({
      .query = [=](mpi::Status& result) { return query ? query_status(query, state, result) : 0; },
      .free = [=] { return free ? free(state) : 0; },
      .cancel = [=](bool complete) { return cancel ? cancel(state, complete ? 1 : 0) : 0; },
  });
}

}  // namespace railmpi::abi
