#include "datatype/signature.hpp"

#include <algorithm>

namespace railmpi::datatype {

Signature::Signature(std::vector<Part> parts) : parts_(std::move(parts)) {
  for (const Part& part : parts_) {
    size_ += part.size;
    elements_ += elements_of(part);
  }
}

std::optional<Count> Signature::elements_in(Count size) const {
  Count elements = size / size_ * elements_;
  Count rest = size % size_;
  for (const Part& part : parts_) {
    if (rest < part.size) {
      const std::optional<Count> last = part.signature->elements_in(rest);
      return last ? std::optional(elements + *last) : std::nullopt;
    }
    elements += elements_of(part);
    rest -= part.size;
  }
  return rest == 0 ? std::optional(elements) : std::nullopt;
}

Count Signature::size_of(Count elements) const {
  Count size = checked_product(elements / elements_, size_);
  Count rest = elements % elements_;
  for (const Part& part : parts_) {
    if (rest < elements_of(part)) return checked_sum(size, part.signature->size_of(rest));
    size = checked_sum(size, part.size);
    rest -= elements_of(part);
  }
  return size;
}

void Signature::for_each_stretch(Count size,
                                 const std::function<void(Predefined, Count)>& visit) const {
  if (parts_.empty()) return visit(element_, size);
  for (std::size_t index = 0; size != 0; index = (index + 1) % parts_.size()) {
    const Count part = std::min(size, parts_[index].size);
    parts_[index].signature->for_each_stretch(part, visit);
    size -= part;
  }
}

}  // namespace railmpi::datatype
