#include "abi/values.hpp"

namespace railmpi::abi {

void refuse_null(const char* name) { fail(ErrorClass::kArg, "{} is a null pointer", name); }

void refuse_negative(ErrorClass error_class, const char* name, MPI_Count value) {
  fail(error_class, "{} is {}, which is negative", name, value);
}

void refuse_rank(ErrorClass error_class, const char* name, int rank, const mpi::Comm& comm) {
  fail(error_class, "{} is {}, but the ranks of the {} are 0 to {}", name, rank,
       comm.inter() ? "remote group" : "communicator", comm.partners() - 1);
}

void refuse_constant(const char* name, int value) {
  fail(ErrorClass::kArg, "{} is {}, which is none of its constants", name, value);
}

void refuse_short_array(const char* name, MPI_Count room, std::size_t size) {
  fail(ErrorClass::kArg, "{} has room for {} values, but there are {}", name, room, size);
}

int root(const char* name, int rank, const mpi::Comm& comm) {
  if (is_partner(rank, comm)) return rank;
  if (comm.inter() && rank == MPI_ROOT) return mpi::kRoot;
  if (comm.inter() && rank == MPI_PROC_NULL) return mpi::kProcNull;
  refuse_rank(ErrorClass::kRoot, name, rank, comm);
}

}  // namespace railmpi::abi
