// The offsets of a part that may be accessed. In a dynamic window they are addresses.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <set>

#include "datatype/numbers.hpp"
#include "memory/shared_heap.hpp"

namespace railmpi::mpi::window {

using datatype::Displacement;

// As many of a dynamic window's regions as fit, where the other ranks of the host can read them.
// All zeros is an empty list.
class RegionList {
 public:
  // Only the part's rank calls these two.
  void add(Displacement start, Displacement end, SharedHeap::Name);
  void remove(Displacement start);

  // Whether one region holds all of the bytes.
  bool covers(Displacement start, Displacement end) const;
  // Their name in the shared heap, if they have one.
  SharedHeap::Name name_of(Displacement start, Displacement end) const;

 private:
  // It is vacant if it ends at zero, and never moves.
  struct Entry {
    bool holds(Displacement from, Displacement to) const { return to <= end && start <= from; }

    std::atomic<Displacement> start;
    std::atomic<Displacement> end;
  };

  // It holds all that has ever been attached of the heap, which is one range of addresses.
  Entry heap_;
  std::atomic<SharedHeap::Name> name_of_zero_;
  std::atomic<std::size_t> used_;
  std::array<Entry, 255> entries_;
};

class Regions {
 public:
  // The list may be null.
  explicit Regions(RegionList* list) : list_(list) {}

  // Each is false, and changes nothing, if it would overlap another or there is none.
  bool add(Displacement start, Displacement size, SharedHeap::Name = SharedHeap::kNoName);
  bool remove(Displacement start);

  bool cover(__int128_t start, __int128_t end) const;

 private:
  RegionList* list_;
  // The end of each, by its start.
  std::map<Displacement, Displacement> ends_;
  std::multiset<Displacement> empty_;
};

}  // namespace railmpi::mpi::window
