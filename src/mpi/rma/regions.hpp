// The offsets of a part that may be accessed. In a dynamic window they are addresses.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <set>

#include "datatype/numbers.hpp"

namespace railmpi::mpi::window {

using datatype::Displacement;

// As many of a dynamic window's regions as fit, where the other ranks of the host can read them.
// All zeros is an empty list.
class RegionList {
 public:
  // Only the part's rank calls these two.
  void add(Displacement start, Displacement end);
  void remove(Displacement start);

  // Whether one region holds all of the bytes.
  bool covers(Displacement start, Displacement end) const;

 private:
  // It is vacant if it ends at zero, and never moves.
  struct Entry {
    std::atomic<Displacement> start;
    std::atomic<Displacement> end;
  };

  std::atomic<std::size_t> used_;
  std::array<Entry, 255> entries_;
};

class Regions {
 public:
  // The list may be null.
  explicit Regions(RegionList* list) : list_(list) {}

  // Each is false, and changes nothing, if it would overlap another or there is none.
  bool add(Displacement start, Displacement size);
  bool remove(Displacement start);

  bool cover(__int128_t start, __int128_t end) const;

 private:
  RegionList* list_;
  // The end of each, by its start.
  std::map<Displacement, Displacement> ends_;
  std::multiset<Displacement> empty_;
};

}  // namespace railmpi::mpi::window
