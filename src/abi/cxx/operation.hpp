// The part of MPI::Op::Init that is in the main library.
#pragma once

#include <memory>

#include "abi/values.hpp"
#include "mpi/coll/op.hpp"
#include "mpi/core/call.hpp"

namespace railmpi::abi {

// The C++ library creates an operation with its one adapter, and then names here the program's
// function, which the adapter takes as a fifth argument.
inline void set_cxx_function(MPI_Op op, void (*function)()) {
  using Adapter = void(const void* in, void* inout, int* length, MPI_Datatype*, void (*)());
  static Adapter* adapter = nullptr;

  const mpi::Entry entry("MPI::Op::Init");
  auto* found = mpi::find<mpi::Op>(Traits::to_integer(op));
  if (found == nullptr || found->predefined()) return;
  auto user = std::get<datatype::UserFunction>(found->function);
  adapter = reinterpret_cast<Adapter*>(std::exchange(user.function, function));
  user.invoke = [](const datatype::UserFunction& self, const void* in, void* inout,
                   datatype::Count count) {
    const mpi::Unlocked unlocked;
    auto length = static_cast<int>(count);
    MPI_Datatype type = Traits::to_handle<MPI_Datatype>(static_cast<mpi::Handle>(self.type_handle));
    adapter(in, inout, &length, &type, self.function);
  };
  // This completes the operation's making, so its constant member is made anew.
  std::construct_at(const_cast<mpi::Op::Function*>(&found->function), user);
}

}  // namespace railmpi::abi
