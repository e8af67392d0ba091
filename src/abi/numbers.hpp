// Small positive numbers for the handles that the core makes. Where a library numbers its objects
// from a table, programs count on that: they take "above 0" for "open", or keep a handle in a short
// field. The number holds the slot and its generation, so converting needs no table and no lock.
#pragma once

#include <mpi.h>

#include <type_traits>

#include "mpi/core/object.hpp"

namespace railmpi::abi {

inline constexpr int kPlaceBits = mpi::kIndexBits + mpi::kGenerationBits;

constexpr bool is_made_as(mpi::HandleKind kind, mpi::Handle handle) {
  return handle >> kPlaceBits == mpi::first_handle(kind, 0) >> kPlaceBits;
}

// Every predefined handle's number is below kFirst.
template <int kFirst>
struct SmallNumbers {
  static constexpr int number_of(mpi::Handle made) {
    const mpi::Handle generation = made >> mpi::kIndexBits & kLastGeneration;
    return kFirst + static_cast<int>(mpi::index_of(made) << mpi::kGenerationBits | generation);
  }

  static constexpr mpi::Handle handle_of(mpi::HandleKind kind, int number) {
    const mpi::Handle place = static_cast<mpi::Handle>(number) - kFirst;
    if (place >> kPlaceBits != 0) return static_cast<mpi::Handle>(number);
    return mpi::first_handle(kind, place >> mpi::kGenerationBits) | (place & kLastGeneration)
                                                                        << mpi::kIndexBits;
  }

 private:
  static constexpr mpi::Handle kLastGeneration = (1U << mpi::kGenerationBits) - 1;
};

// For an ABI whose other handles are the same number in C and in Fortran.
template <int kFirst>
struct NumberedFiles {
  static int to_number(mpi::Handle handle) {
    return is_made_as(mpi::HandleKind::kFile, handle) ? SmallNumbers<kFirst>::number_of(handle)
                                                      : static_cast<int>(handle);
  }

  template <typename CHandle>
  static mpi::Handle from_number(int number) {
    return std::is_same_v<CHandle, MPI_File>
               ? SmallNumbers<kFirst>::handle_of(mpi::HandleKind::kFile, number)
               : static_cast<mpi::Handle>(number);
  }
};

}  // namespace railmpi::abi
