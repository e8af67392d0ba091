#include "datatype/types/signature.hpp"

#include <algorithm>
#include <vector>

#include "datatype/types/release.hpp"

namespace railmpi::datatype {

Signature::~Signature() {
  for (Part& part : parts_) release_in_turn(part.signature);
}

void Signature::append(const Ptr& signature, Count size) {
  if (parts_.empty() || parts_.back().signature != signature) parts_.push_back({signature});
  parts_.back().size += size;
  size_ += size;
  elements_ += size / signature->size_ * signature->elements_;
}

std::optional<Count> Signature::elements_in(Count size) const {
  Count elements = 0;
  for (const Signature* level = this;;) {
    elements += size / level->size_ * level->elements_;
    size %= level->size_;
    if (size == 0) return elements;
    if (level->parts_.empty()) return std::nullopt;
    const Part* part = level->parts_.begin();
    for (; size >= part->size; ++part) {
      elements += elements_of(*part);
      size -= part->size;
    }
    level = part->signature.get();
  }
}

Count Signature::size_of(Count elements) const {
  Count size = 0;
  for (const Signature* level = this;;) {
    size = checked_sum(size, checked_product(elements / level->elements_, level->size_));
    elements %= level->elements_;
    if (elements == 0) return size;
    const Part* part = level->parts_.begin();
    for (; elements >= elements_of(*part); ++part) {
      size = checked_sum(size, part->size);
      elements -= elements_of(*part);
    }
    level = part->signature.get();
  }
}

void Signature::for_each_stretch(Count size,
                                 const std::function<void(Predefined, Count)>& visit) const {
  if (parts_.empty()) return visit(element_, size);
  struct Level {
    const Signature* signature;
    Count left;
    std::size_t next = 0;
  };
  for (std::vector<Level> levels{{this, size}}; !levels.empty();) {
    Level& level = levels.back();
    if (level.left == 0) {
      levels.pop_back();
      continue;
    }
    const auto& parts = level.signature->parts_;
    const Part& part = parts[level.next++ % parts.size()];
    const Count bytes = std::min(level.left, part.size);
    level.left -= bytes;
    if (part.signature->parts_.empty()) {
      visit(part.signature->element_, bytes);
    } else {
      levels.push_back({part.signature.get(), bytes});
    }
  }
}

}  // namespace railmpi::datatype
