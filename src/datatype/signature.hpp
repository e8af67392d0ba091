#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "datatype/numbers.hpp"

namespace railmpi::datatype {

// The sizes of the basic elements in a packed stream: a sequence that repeats without end. Only a
// struct needs a new one; every other type shares that of its elements.
class Signature {
 public:
  using Ptr = std::shared_ptr<const Signature>;

  // `size` bytes of whole repetitions of another signature.
  struct Part {
    Ptr signature;
    Count size = 0;
  };

  explicit Signature(Count element_size) : size_(element_size), elements_(1) {}
  explicit Signature(std::vector<Part>);

  // Nothing if the bytes end inside an element.
  std::optional<Count> elements_in(Count size) const;
  Count size_of(Count elements) const;

 private:
  static Count elements_of(const Part& part) {
    return part.size / part.signature->size_ * part.signature->elements_;
  }

  std::vector<Part> parts_;
  // Of one repetition.
  Count size_ = 0;
  Count elements_ = 0;
};

}  // namespace railmpi::datatype
