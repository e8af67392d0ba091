// A datatype. It never changes, and is compiled as it is made, so committing one is only a mark on
// its handle.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/non_copyable.hpp"
#include "base/objects/small_vector.hpp"
#include "datatype/numbers.hpp"
#include "datatype/pack/buffer.hpp"
#include "datatype/pack/layout.hpp"
#include "datatype/types/predefined.hpp"

namespace railmpi::datatype {

class Signature;
class Type;
using TypePtr = std::shared_ptr<const Type>;

// clang-format off
enum class Combiner : std::uint8_t {
  kNamed, kDup, kContiguous, kVector, kHvector, kIndexed, kHindexed, kIndexedBlock, kHindexedBlock,
  kStruct, kSubarray, kDarray, kF90Real, kF90Complex, kF90Integer, kResized, kValueIndex,
};
// clang-format on

// A constructor's arguments, in the arrays and the order of MPI_Type_get_contents.
struct Contents {
  explicit Contents(Combiner combiner) : combiner(combiner) {}

  Combiner combiner;
  // A subarray of three dimensions has 11, and a struct of four members the other two sizes.
  SmallVector<int, 12> integers;
  SmallVector<Displacement, 4> addresses;
  SmallVector<Count, 4> large_counts;
  SmallVector<TypePtr, 4> types;
};

struct Bounds {
  Displacement lower = 0;
  Displacement upper = 0;

  Displacement extent() const { return upper - lower; }
};

// What a constructor needs to know of the types that it is given.
struct Shape {
  Count size = 0;
  Bounds bounds;
  Bounds true_bounds;
  // A bound that was set by a marker or by resizing overrides those that follow from data.
  bool lower_marked = false;
  bool upper_marked = false;
  Count alignment = 1;
  // The predefined type that all the data have, if there is one.
  std::optional<Predefined> basic;
  std::shared_ptr<const Signature> signature;
  PatternPtr pattern;

  bool one_run() const { return pattern->only_loop() != nullptr && pattern->only_loop()->is_run(); }
  bool fills_extent() const { return one_run() && size == bounds.extent(); }
  bool leaves_no_trace() const { return size == 0 && !lower_marked && !upper_marked; }
};

class Type : NonCopyable {
 public:
  // A Recipe adds the rest of the contents.
  Type(Shape&&, Combiner);
  ~Type();

  Count size() const { return shape_.size; }
  Displacement lower_bound() const { return shape_.bounds.lower; }
  Displacement extent() const { return shape_.bounds.extent(); }
  Displacement true_lower_bound() const { return shape_.true_bounds.lower; }
  Displacement true_extent() const { return shape_.true_bounds.extent(); }

  const Shape& shape() const { return shape_; }
  const Contents& contents() const { return contents_; }
  // Which named type this is, if it is one.
  std::optional<Predefined> predefined() const {
    return contents_.combiner == Combiner::kNamed ? shape_.basic : std::nullopt;
  }

  // An array of this type has no gaps, and is packed in the order of its addresses.
  bool dense() const { return dense_; }

  // The bytes in `count` elements. Throws if the count is negative or they pass 2^63 - 1.
  std::size_t packed_size(Count count) const {
    Count bytes = 0;
    if (__builtin_mul_overflow(count, size(), &bytes) || count < 0) [[unlikely]] {
      refuse(count);
    }
    return static_cast<std::size_t>(bytes);
  }

  // The type must outlive a buffer that is not contiguous.
  [[gnu::always_inline]] Buffer buffer(const void* base, Count count) const {
    const std::size_t bytes = packed_size(count);
    if (dense_ || (one_run_ && count == 1) || count == 0) [[likely]] {
      return {displaced(base, true_lower_bound()), bytes};
    }
    return {displaced(base, 0), bytes, &layout_};
  }

  // The whole elements, and the basic elements, in a message of `bytes`. Nothing if it ends inside
  // one.
  std::optional<Count> count_in(Count bytes) const {
    if (size() == 0) return bytes == 0 ? std::optional<Count>(0) : std::nullopt;
    return bytes % size() == 0 ? std::optional(bytes / size()) : std::nullopt;
  }
  std::optional<Count> basic_elements_in(Count bytes) const;
  // The size of a message of so many basic elements.
  Count size_of_basic_elements(Count elements) const;

 private:
  friend class Recipe;

  [[noreturn, gnu::cold]] void refuse(Count count) const;

  bool one_run_;
  bool dense_;
  Shape shape_;
  Layout layout_;
  Contents contents_;
};

}  // namespace railmpi::datatype
