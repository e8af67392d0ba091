// How a Fortran library tells the main one of a buffer that is an array section with gaps. It gives
// this to MPIX_Section_prepare before the call, and to MPIX_Section_finish after it. All handles
// are Fortran's.
#pragma once

#include <cstdint>

#include "datatype/array_section.hpp"

namespace railmpi::abi {

struct SectionCall {
  const char* name = nullptr;
  // Of these three, the one whose handler gets the errors.
  const int* comm = nullptr;
  const int* win = nullptr;
  const int* file = nullptr;
  const int* root = nullptr;
};

// What a call does with one of its buffers. The generator derives it from the function table.
struct BufferRole {
  enum class Way : std::uint8_t {
    // The call is given one element of another datatype.
    kTyped,
    // It is given a copy.
    kCopiedIn,
    kCopiedInAndOut,
    // Its request is told of the section.
    kPartitioned,
    // The data may have no gaps, or the whole buffer may have none.
    kOneRun,
    kContiguous,
  };
  // The ranks at which the buffer counts.
  enum class Where : std::uint8_t {
    kEverywhere,
    kAtRoot,
    kAtMember,
    kAtEither,
    kIfSources,
    kIfDestinations,
    kAfterFirst,
    kNowhere,
  };
  // Whom it has a block for.
  enum class Blocks : std::uint8_t { kOne, kOwn, kMembers, kPartners, kSources, kDestinations };

  // An array of ints or of wider numbers.
  struct Array {
    Array() = default;
    template <typename Number>
    Array(const Number* first) : first(first), wide(sizeof(Number) > sizeof(int)) {}

    const void* first = nullptr;
    bool wide = false;
  };

  const char* name = nullptr;
  Way way = Way::kTyped;
  Where where = Where::kEverywhere;
  Blocks blocks = Blocks::kOne;
  // Of each block, unless there are counts.
  std::int64_t count = 1;
  Array counts{};
  // Without them, each block follows the one before.
  Array displacements{};
  // With neither of these, it holds bytes.
  const int* datatype = nullptr;
  const int* datatypes = nullptr;
};

struct SectionUse {
  const SectionCall* call;
  BufferRole role;
  datatype::ArraySection section;
  // What to give the call, which MPIX_Section_prepare may change. The datatype is for kTyped.
  void* address;
  int datatype = 0;
  // Whether that datatype or a copy was made, or the request must be told.
  bool needs_finishing = false;
  // The main library's.
  void* copy = nullptr;
};

}  // namespace railmpi::abi
