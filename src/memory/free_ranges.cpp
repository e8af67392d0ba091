#include "memory/free_ranges.hpp"

namespace railmpi {

std::optional<AddressRange> FreeRanges::take(std::size_t size, std::size_t alignment) {
  const auto start_of = [&](auto part) { return round_up(part->second, alignment); };
  auto part = sizes_and_begins_.lower_bound({size, 0});
  if (part != sizes_and_begins_.end() && start_of(part) + size > part->second + part->first)
    part = sizes_and_begins_.lower_bound({size + alignment - 1, 0});
  if (part == sizes_and_begins_.end()) return std::nullopt;
  const AddressRange whole{part->second, part->second + part->first};
  const AddressRange taken{start_of(part), start_of(part) + size};
  remove(whole);
  enter({whole.begin, taken.begin});
  enter({taken.end, whole.end});
  return taken;
}

AddressRange FreeRanges::add(AddressRange range) {
  if (const auto above = end_by_begin_.find(range.end); above != end_by_begin_.end()) {
    range.end = above->second;
    remove({above->first, above->second});
  }
  const auto next = end_by_begin_.lower_bound(range.begin);
  if (next != end_by_begin_.begin() && std::prev(next)->second == range.begin) {
    const auto below = std::prev(next);
    range.begin = below->first;
    remove({below->first, below->second});
  }
  enter(range);
  return range;
}

void FreeRanges::enter(AddressRange range) {
  if (range.size() == 0) return;
  end_by_begin_.emplace(range.begin, range.end);
  sizes_and_begins_.emplace(range.size(), range.begin);
}

void FreeRanges::remove(AddressRange range) {
  end_by_begin_.erase(range.begin);
  sizes_and_begins_.erase({range.size(), range.begin});
}

}  // namespace railmpi
