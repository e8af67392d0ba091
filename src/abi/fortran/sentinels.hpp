// MPI_IN_PLACE and its kin are variables in common blocks, and only their addresses have a meaning.
// Every object that includes mpif.h defines those blocks. The loader merges the copies of a program
// and its libraries, but a plug-in that is loaded privately keeps its own.
#pragma once

#include <atomic>
#include <iterator>
#include <utility>

#include "abi/fortran/handles.hpp"

#include RAILMPI_ABI_FORTRAN

namespace railmpi::abi::fortran {

struct Extent {
  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - start < size;
  }

  std::uintptr_t start = 0;
  std::uintptr_t size = 0;
};

// No plug-in has its blocks in these.
inline constinit Extent program_image, main_stack;
// Nor in as much of the heap as has been seen.
inline constinit std::uintptr_t heap_start = UINTPTR_MAX;
inline constinit std::atomic<std::uintptr_t> heap_size = 0;

// Cold, so that the entry points save their registers only when they call it.
[[gnu::cold]] const void* search_for_sentinel(const void* address) noexcept;

// What to compare with kSentinels: the address itself, unless it is in a copy of a common block.
inline const void* as_sentinel(const void* address) {
  if (program_image.holds(address) || main_stack.holds(address)) return address;
  if (Extent{heap_start, heap_size.load(std::memory_order_relaxed)}.holds(address)) return address;
  return search_for_sentinel(address);
}

template <const void* Sentinels::*kWhich, std::size_t... kSets>
[[gnu::always_inline]] inline bool is_among(const void* meant, std::index_sequence<kSets...>) {
  return ((kSentinels[kSets].*kWhich != nullptr && meant == kSentinels[kSets].*kWhich) || ...);
}

// `meant` comes from as_sentinel().
template <const void* Sentinels::*kWhich>
[[gnu::always_inline]] inline bool is(const void* meant) {
  return is_among<kWhich>(meant, std::make_index_sequence<std::size(kSentinels)>());
}

}  // namespace railmpi::abi::fortran
