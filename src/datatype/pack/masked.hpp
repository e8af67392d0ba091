// Copies that take all the wanted bytes among 64 in one vector, by its mask. They need AVX-512,
// whose loads and stores leave every other byte alone.
#pragma once

#include <bit>
#include <span>

#include "datatype/instruction_set.hpp"
#include "datatype/pack/sides.hpp"

namespace railmpi::datatype {

// Bit i stands for the byte at i.
using ByteMask = std::uint64_t;
inline constexpr Count kVectorSize = 64;

// `size` is from 1 to kVectorSize.
constexpr ByteMask first_bytes(Count size) { return ~ByteMask{0} >> (kVectorSize - size); }

// Bytes of a layout that follow each other in its stream.
struct Slice {
  Count size() const { return std::popcount(bytes); }
  template <Direction Way>
  ByteMask written() const {
    return Way == Direction::kGather ? first_bytes(size()) : bytes;
  }
  template <Direction Way>
  ByteMask read() const {
    return Way == Direction::kScatter ? first_bytes(size()) : bytes;
  }

  ByteMask bytes;
  std::int32_t place;
  std::uint32_t start;
};

#ifdef __x86_64__
inline bool has_byte_masks() { return instruction_set == InstructionSet::kAvx512; }
#else
constexpr bool has_byte_masks() { return false; }
#endif

// Shuffles take about as long to prepare as this many blocks take to move singly.
inline constexpr Count kFewestShuffled = 32;

// Copies rows of elements, several to a vector. The masks pick an element's bytes on each side.
// Does nothing, and says so, if fewer than `fewest` elements fit in a vector.
bool try_shuffle(std::byte* to, ByteMask written, const std::byte* from, ByteMask read,
                 const Axis& row, const Axis& rows, Count fewest);

// Copies the slices of each of some elements.
template <Direction Way>
void copy_slices(Sides<Way>, std::span<const Slice>, const Axis& elements);

}  // namespace railmpi::datatype
