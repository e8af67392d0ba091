// Open MPI's ABI: a predefined handle is the address of an exported object, and any other is the
// core's integer cast to a pointer. Fortran's handles and attribute keys are small numbers.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "abi/numbers.hpp"
#include "abi/openmpi/objects.hpp"
#include "mpi/core/object.hpp"
#include "mpi/p2p/status.hpp"

namespace railmpi::abi {

struct Traits {
  template <typename T>
  [[gnu::always_inline]] static std::uintptr_t to_integer(T* handle) {
    const auto bits = reinterpret_cast<std::uintptr_t>(handle);
    const ObjectEntry& entry = first_entry_for(bits);
    if (entry.address != bits || entry.kind != kShape<T*>.kind) [[unlikely]] {
      return is_dynamic(bits) ? bits : search_for_object(kShape<T*>.kind, bits);
    }
    return entry.number;
  }
  static std::uintptr_t to_integer(int keyval) {
    return Numbers::handle_of(mpi::HandleKind::kKeyval, keyval);
  }

  template <typename CHandle>
  static CHandle to_handle(mpi::Handle handle) {
    if constexpr (std::is_pointer_v<CHandle>) {
      if (is_dynamic(handle)) return reinterpret_cast<CHandle>(std::uintptr_t{handle});
      return static_cast<CHandle>(object_of_number(kShape<CHandle>.kind, handle));
    } else {
      return to_number(handle);
    }
  }

  // All ones is what to_integer() makes of a wrong handle.
  static int to_number(mpi::Handle handle) {
    const bool made = is_dynamic(handle) && handle != ~mpi::Handle{0};
    return made ? Numbers::number_of(handle) : static_cast<int>(handle);
  }
  template <typename CHandle>
  static mpi::Handle from_number(int number) {
    return Numbers::handle_of(kShape<CHandle>.kind, number);
  }

  // The fields of a status that are the library's own.
  static void set_private(MPI_Status& to, const mpi::Status& from) {
    std::memcpy(to.count, &from.size, sizeof from.size);
    to.cancelled = from.cancelled ? 1 : 0;
  }
  static mpi::Status get_private(const MPI_Status& from) {
    mpi::Status status{.cancelled = from.cancelled != 0};
    std::memcpy(&status.size, from.count, sizeof status.size);
    return status;
  }

 private:
  using Numbers = SmallNumbers<kObjectNumbers>;

  // No object has such an address: a program's copies lie below 2 GiB, or far above.
  static bool is_dynamic(std::uintptr_t bits) { return bits >> 31 == 1; }
};

}  // namespace railmpi::abi
