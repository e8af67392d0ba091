#pragma once

#include <map>
#include <optional>
#include <set>

#include "memory/address_space.hpp"

namespace railmpi {

// The unused parts of a range of addresses. It keeps its records outside them.
class FreeRanges {
 public:
  // From the shortest part that is sure to hold it.
  std::optional<AddressRange> take(std::size_t size, std::size_t alignment);
  // Returns the whole unused part that the range then lies in.
  AddressRange add(AddressRange range);

 private:
  void enter(AddressRange range);
  void remove(AddressRange range);

  std::map<std::uintptr_t, std::uintptr_t> end_by_begin_;
  std::set<std::pair<std::size_t, std::uintptr_t>> sizes_and_begins_;
};

}  // namespace railmpi
