#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/non_copyable.hpp"
#include "base/objects/small_vector.hpp"
#include "datatype/numbers.hpp"
#include "datatype/types/predefined.hpp"

namespace railmpi::datatype {

// The basic elements in a packed stream: a sequence that repeats without end. Only a struct
// needs a new one; every other type shares that of its elements. They nest to any depth, so
// nothing here recurses.
class Signature : NonCopyable {
 public:
  using Ptr = std::shared_ptr<const Signature>;

  Signature(Predefined element, Count size) : element_(element), size_(size), elements_(1) {}
  // Its maker appends the parts.
  Signature() {}  // NOLINT(modernize-use-equals-default): the room for them is not cleared
  ~Signature();

  // Adds `size` bytes of whole repetitions of another signature.
  void append(const Ptr&, Count size);

  // Nothing if the bytes end inside an element.
  std::optional<Count> elements_in(Count size) const;
  Count size_of(Count elements) const;
  // Divides the first `size` bytes into stretches of one type, and visits each with its size.
  void for_each_stretch(Count size, const std::function<void(Predefined, Count)>& visit) const;

 private:
  struct Part {
    Ptr signature;
    Count size = 0;
  };

  static Count elements_of(const Part& part) {
    return part.size / part.signature->size_ * part.signature->elements_;
  }

  // If there are no parts.
  Predefined element_{};
  SmallVector<Part, 4> parts_;
  // Of one repetition.
  Count size_ = 0;
  Count elements_ = 0;
};

}  // namespace railmpi::datatype
