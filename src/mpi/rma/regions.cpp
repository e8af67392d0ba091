#include "mpi/rma/regions.hpp"

#include <algorithm>
#include <span>

namespace railmpi::mpi::window {

void RegionList::add(Displacement start, Displacement end, SharedHeap::Name name) {
  if (name != SharedHeap::kNoName) {
    name_of_zero_ = name - static_cast<SharedHeap::Name>(start);
    if (heap_.end == 0 || start < heap_.start) heap_.start = start;
    if (end > heap_.end) heap_.end = end;
  }
  const auto entry = std::ranges::find_if(entries_, [](const Entry& any) { return any.end == 0; });
  if (entry == entries_.end()) return;
  entry->start = start;
  entry->end = end;
  used_ = std::max<std::size_t>(used_, entry - entries_.begin() + 1);
}

void RegionList::remove(Displacement start) {
  for (Entry& entry : std::span(entries_).first(used_)) {
    if (entry.start == start) entry.end = 0;
  }
}

// An entry that changes meanwhile can mislead only an access to memory that is not attached.
bool RegionList::covers(Displacement start, Displacement end) const {
  return std::ranges::any_of(std::span(entries_).first(used_),
                             [&](const Entry& entry) { return entry.holds(start, end); });
}

SharedHeap::Name RegionList::name_of(Displacement start, Displacement end) const {
  return heap_.holds(start, end) ? name_of_zero_ + static_cast<SharedHeap::Name>(start)
                                 : SharedHeap::kNoName;
}

bool Regions::add(Displacement start, Displacement size, SharedHeap::Name name) {
  if (size == 0) {
    empty_.insert(start);
    return true;
  }
  const Displacement end = datatype::checked_sum(start, size);
  const auto next = ends_.lower_bound(end);
  if (next != ends_.begin() && std::prev(next)->second > start) return false;
  ends_.emplace_hint(next, start, end);
  if (list_ != nullptr) list_->add(start, end, name);
  return true;
}

bool Regions::remove(Displacement start) {
  const auto empty = empty_.find(start);
  if (empty != empty_.end()) {
    empty_.erase(empty);
    return true;
  }
  if (list_ != nullptr) list_->remove(start);
  return ends_.erase(start) != 0;
}

bool Regions::cover(__int128_t start, __int128_t end) const {
  if (start != static_cast<Displacement>(start)) return false;
  auto region = ends_.upper_bound(static_cast<Displacement>(start));
  if (region == ends_.begin()) return false;
  Displacement reach = std::prev(region)->second;
  for (; reach < end && region != ends_.end() && region->first == reach; ++region) {
    reach = region->second;
  }
  return reach >= end;
}

}  // namespace railmpi::mpi::window
