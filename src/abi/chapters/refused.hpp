// What the entry points of api/functions/refused.txt use.
#pragma once

#include "abi/entry.hpp"
#include "mpi/core/session.hpp"

namespace railmpi::abi {

[[gnu::cold, gnu::noinline]] inline int refuse_extension(const char* call, mpi::ErrorOwner* owner) {
  try {
    fail(ErrorClass::kUnsupportedOperation,
         "RailMPI does not have this extension of the MPI that the program was built with");
  } catch (...) {
    return mpi::report_exception(call, owner);
  }
}

}  // namespace railmpi::abi
