// The program's buffers.
#pragma once

#include <optional>
#include <span>

#include "abi/handles.hpp"
#include "mpi/coll/collectives.hpp"

namespace railmpi::abi {

// Null, MPI_IN_PLACE and MPI_BUFFER_AUTOMATIC are all within this distance of zero in every ABI.
inline bool is_special(const void* address) {
  constexpr std::uintptr_t kReach = 4;
  return reinterpret_cast<std::uintptr_t>(address) + kReach <= 2 * kReach;
}

mpi::Data any_data(const char* name, const void* base, MPI_Count count, mpi::Datatype&);

template <typename Number>
[[gnu::always_inline]] inline mpi::Data data(const char* name, const void* base, Number count,
                                             mpi::Datatype& datatype) {
  const std::size_t size = datatype.plain_size();
  if (size == 0 || is_special(base) || !std::in_range<int>(count)) [[unlikely]] {
    return any_data(name, base, count, datatype);
  }
  return {{datatype::displaced(base, 0), size * static_cast<unsigned>(count)}, &datatype};
}

// An address that is not MPI_IN_PLACE.
template <typename Void>
Void* operand(const char* name, Void* base) {
  if (base == MPI_IN_PLACE) fail(ErrorClass::kBuffer, "{} may not be MPI_IN_PLACE", name);
  return base;
}

inline const mpi::TypePtr* owner_of(const mpi::Datatype& datatype) {
  return datatype.predefined() ? nullptr : &datatype.type;
}

[[gnu::always_inline]] inline mpi::Blocks blocks(const char* name, const void* base,
                                                 MPI_Count count, const mpi::Datatype& datatype) {
  mpi::check_address(name, operand(name, base), count, *datatype.type);
  return {owner_of(datatype), base, count, *datatype.type};
}
mpi::Blocks blocks(const char* name, const void* base, mpi::Numbers counts,
                   mpi::Numbers displacements, const mpi::Datatype&);
mpi::TypedBlocks blocks(const char* name, const void* base, mpi::Numbers counts,
                        mpi::Numbers displacements, std::span<const MPI_Datatype>);

MutableBytes bytes(const char* name, const void* base, MPI_Count size);
mpi::Attachment attached(const char* name, void* base, MPI_Count size);
void store_attached(void* target, const mpi::Attachment&);

template <typename Read>
[[gnu::always_inline]] inline auto unless_in_place(const void* base, Read read) {
  using Value = decltype(read());
  // So that the value is made in its place.
  struct Deferred {
    Read& read;
    [[gnu::always_inline]] operator Value() const { return read(); }  // NOLINT(*-explicit-*)
  };
  if (base == MPI_IN_PLACE) return std::optional<Value>();
  return std::optional<Value>(std::in_place, Deferred{read});
}

template <typename T>
inline constexpr auto kIgnored = T();
// Nothing would mean MPI_IN_PLACE.
template <typename T>
inline constexpr auto kIgnored<std::optional<T>> = std::optional<T>(T());

// For an argument that may be anything at the ranks where it does not count.
template <typename Read>
[[gnu::always_inline]] inline auto only_if(bool counts, Read read) {
  if (counts) return read();
  return kIgnored<decltype(read())>;
}

}  // namespace railmpi::abi
