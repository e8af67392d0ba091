// The objects whose addresses are Open MPI's predefined handles. The loader moves those that a
// program names into the program, so they are looked up by address, and a wrong handle is never
// followed.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>

#include "mpi/core/object.hpp"

namespace railmpi::abi {

struct ObjectShape {
  mpi::HandleKind kind;
  // The loader copies this many bytes, and warns if the program expects another number.
  std::size_t size;
};

template <typename CHandle>
extern const ObjectShape kShape;
// clang-format off
template <> inline constexpr ObjectShape kShape<MPI_Comm>{mpi::HandleKind::kComm, 512};
template <> inline constexpr ObjectShape kShape<MPI_Datatype>{mpi::HandleKind::kDatatype, 512};
template <> inline constexpr ObjectShape kShape<MPI_Errhandler>{mpi::HandleKind::kErrhandler, 1024};
template <> inline constexpr ObjectShape kShape<MPI_File>{mpi::HandleKind::kFile, 1536};
template <> inline constexpr ObjectShape kShape<MPI_Group>{mpi::HandleKind::kGroup, 256};
template <> inline constexpr ObjectShape kShape<MPI_Info>{mpi::HandleKind::kInfo, 256};
template <> inline constexpr ObjectShape kShape<MPI_Message>{mpi::HandleKind::kMessage, 256};
template <> inline constexpr ObjectShape kShape<MPI_Op>{mpi::HandleKind::kOp, 2048};
template <> inline constexpr ObjectShape kShape<MPI_Request>{mpi::HandleKind::kRequest, 256};
template <> inline constexpr ObjectShape kShape<MPI_Session>{mpi::HandleKind::kSession, 512};
template <> inline constexpr ObjectShape kShape<MPI_Win>{mpi::HandleKind::kWin, 512};
// clang-format on

// Their numbers, in Fortran and in the core, are below this.
inline constexpr int kObjectNumbers = 80;

struct ObjectEntry {
  std::uintptr_t address = 0;
  mpi::Handle number = 0;
  mpi::HandleKind kind{};
};

// Objects are at least a stride apart, so only the program's and the library's can collide.
inline constexpr std::size_t kObjectStride = 256;
inline constexpr std::size_t kObjectSlots = 512;
inline constinit ObjectEntry objects_by_address[kObjectSlots];

// Where an object that the program names usually is.
[[gnu::always_inline]] inline const ObjectEntry& first_entry_for(std::uintptr_t address) {
  return objects_by_address[address / kObjectStride % kObjectSlots];
}
// All ones if there is no such object, which no handle of the core's is.
[[gnu::pure, gnu::noinline, gnu::cold]] std::uintptr_t search_for_object(
    mpi::HandleKind, std::uintptr_t address) noexcept;
// Null if there is none.
[[gnu::pure]] void* object_of_number(mpi::HandleKind, mpi::Handle number) noexcept;

}  // namespace railmpi::abi
