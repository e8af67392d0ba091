// Counts and displacements, and arithmetic on them that refuses to overflow.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/error.hpp"

namespace railmpi::datatype {

using Count = std::int64_t;
// A distance in bytes.
using Displacement = std::int64_t;

// A view of an array of int, MPI_Aint or MPI_Count, so that one function serves a call and its
// large-count form without a copy.
class Numbers {
 public:
  Numbers() = default;
  template <std::signed_integral T>
  Numbers(const T* first, std::size_t size) : first_(first), size_(size), wide_(sizeof(T) == 8) {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  }
  template <std::signed_integral T>
  Numbers(const std::vector<T>& numbers) : Numbers(numbers.data(), numbers.size()) {}

  std::size_t size() const { return size_; }
  Count operator[](std::size_t index) const {
    return wide_ ? Reader<std::int64_t>{first_}(index) : Reader<std::int32_t>{first_}(index);
  }
  // Calls `use` with a function from an index to its number, which has no branch.
  template <typename Use>
  auto with_width(const Use& use) const {
    return wide_ ? use(Reader<std::int64_t>{first_}) : use(Reader<std::int32_t>{first_});
  }
  // Each fits in a T. Returns the end of the copy.
  template <std::signed_integral T>
  T* copy_to(T* to) const {
    if (wide_ != (sizeof(T) == 8)) {
      const Reader<std::conditional_t<sizeof(T) == 8, std::int32_t, std::int64_t>> read{first_};
      for (std::size_t index = 0, size = size_; index < size; ++index)
        to[index] = static_cast<T>(read(index));
    } else if (size_ != 0) {
      std::memcpy(to, first_, size_ * sizeof(T));
    }
    return to + size_;
  }

 private:
  template <typename T>
  struct Reader {
    Count operator()(std::size_t index) const {
      T number;
      std::memcpy(&number, static_cast<const std::byte*>(first) + index * sizeof(T), sizeof(T));
      return number;
    }

    const void* first;
  };

  const void* first_ = nullptr;
  std::size_t size_ = 0;
  bool wide_ = false;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_overflow(Count left, char operation,
                                                                 Count right) {
  fail(ErrorClass::kValueTooLarge, "a size or displacement of {} {} {} does not fit in 64 bits",
       left, operation, right);
}

inline Count checked_sum(Count left, Count right) {
  Count sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) fail_overflow(left, '+', right);
  return sum;
}

inline Count checked_difference(Count left, Count right) {
  Count difference = 0;
  if (__builtin_sub_overflow(left, right, &difference)) fail_overflow(left, '-', right);
  return difference;
}

inline Count checked_product(Count left, Count right) {
  Count product = 0;
  if (__builtin_mul_overflow(left, right, &product)) fail_overflow(left, '*', right);
  return product;
}

// Adds as integers do: the base may be null (MPI_BOTTOM), and the result in another object.
inline std::byte* displaced(const void* base, Displacement distance) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) +
                                      static_cast<std::uintptr_t>(distance));
}

}  // namespace railmpi::datatype
