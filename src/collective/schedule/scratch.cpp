#include "collective/schedule/scratch.hpp"

namespace railmpi::collective {

std::byte* Scratch::take(std::size_t size) {
  if (taken_ == areas_.size()) areas_.emplace_back();
  Area& area = areas_[taken_];
  if (area.size < size) {
    area.memory = std::make_unique_for_overwrite<std::byte[]>(size);
    total_size_ += size - area.size;
    area.size = size;
  }
  ++taken_;
  return area.memory.get();
}

void Scratch::recycle() {
  taken_ = 0;
  while (total_size_ > kKept) {
    total_size_ -= areas_.back().size;
    areas_.pop_back();
  }
}

}  // namespace railmpi::collective
