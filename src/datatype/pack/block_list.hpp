// The blocks of an indexed type, as the program gave them.
#pragma once

#include <limits>

#include "datatype/numbers.hpp"

namespace railmpi::datatype {

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_length(Count length, std::size_t block) {
  fail(ErrorClass::kCount, "the length {} of block {} is negative", length, block);
}

struct BlockList {
  Numbers places;
  // The bytes in one unit of a place.
  Displacement unit = 1;
  // In elements. Empty if each block is one element.
  Numbers lengths{};

  // Gives `visit` the place and the length of each block that is not empty. It is passed along by
  // value, so that its state stays in registers.
  template <typename Visit>
  Visit for_each(const Visit& visit) const {
    return places.with_width([&](const auto place_of) {
      if (lengths.size() == 0) return pass(visit, place_of, [](std::size_t) { return Count{1}; });
      return lengths.with_width(
          [&](const auto length_of) { return pass(visit, place_of, length_of); });
    });
  }

 private:
  template <typename Visit>
  Visit pass(const Visit& given, const auto place_of, const auto length_of) const {
    Visit visit = given;
    for (std::size_t block = 0, blocks = places.size(); block != blocks; ++block) {
      if (const Count length = length_of(block); length > 0) [[likely]] {
        visit(place_of(block), length);
      } else if (length < 0) {
        refuse_length(length, block);
      }
    }
    return Visit(visit);
  }
};

// What some runs of bytes come to. It decides whether they get a table, and which.
struct Census {
  // For blocks whose elements are `size` bytes with no gaps. Throws if a block's end overflows.
  static Census of(const BlockList&, Count size);

  Count size = 0;
  // Runs that touch count as one.
  Count runs = 0;
  // How often the step from one run to the next changes, which is about twice for each loop.
  Count changes = 0;
  // The greatest size that divides that of every run.
  Count width = 0;
  Displacement lowest = std::numeric_limits<Displacement>::max();
  Displacement highest_end = std::numeric_limits<Displacement>::min();
};

// Blocks whose elements have no gaps, so that each is one run. Nothing in them overflows.
struct RunList {
  const BlockList& blocks;
  // Where an element's bytes start, and how many it has.
  Displacement start;
  Count size;
  // Its places leave `start` out.
  const Census& census;

  // Gives `visit` each run's distance from the lowest, and its size.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    struct InBytes {
      void operator()(Count place, Count length) { visit(place * unit - lowest, length * size); }

      Visit visit;
      Displacement unit, lowest, size;
    };
    blocks.for_each(InBytes{visit, blocks.unit, census.lowest, size});
  }
  Displacement lowest() const { return census.lowest + start; }
};

}  // namespace railmpi::datatype
