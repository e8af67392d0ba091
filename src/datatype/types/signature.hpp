#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/non_copyable.hpp"
#include "datatype/numbers.hpp"
#include "datatype/types/predefined.hpp"

namespace railmpi::datatype {

// The basic elements in a packed stream: a sequence that repeats without end. Only a struct
// needs a new one; every other type shares that of its elements. They nest to any depth, so
// nothing here recurses.
class Signature : NonCopyable {
 public:
  using Ptr = std::shared_ptr<const Signature>;

  // `size` bytes of whole repetitions of another signature.
  struct Part {
    Ptr signature;
    Count size = 0;
  };

  Signature(Predefined element, Count size) : element_(element), size_(size), elements_(1) {}
  explicit Signature(std::vector<Part>);
  ~Signature();

  // Nothing if the bytes end inside an element.
  std::optional<Count> elements_in(Count size) const;
  Count size_of(Count elements) const;
  // Divides the first `size` bytes into stretches of one type, and visits each with its size.
  void for_each_stretch(Count size, const std::function<void(Predefined, Count)>& visit) const;

 private:
  static Count elements_of(const Part& part) {
    return part.size / part.signature->size_ * part.signature->elements_;
  }

  // If there are no parts.
  Predefined element_{};
  std::vector<Part> parts_;
  // Of one repetition.
  Count size_ = 0;
  Count elements_ = 0;
};

}  // namespace railmpi::datatype
