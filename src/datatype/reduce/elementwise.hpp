// The predefined operations on single numbers, and the loop that makes a kernel of one.
#pragma once

#include <cstddef>
#include <cstring>
#include <limits>
#include <type_traits>

namespace railmpi::datatype {

template <typename T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store(std::byte* to, T value) {
  if constexpr (std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64) {
    // The x87 format leaves six bytes unused. Zeros there let results be compared as bytes.
    constexpr std::size_t kUsed = 10;
    std::memcpy(to, &value, kUsed);
    std::memset(to + kUsed, 0, sizeof value - kUsed);
  } else {
    std::memcpy(to, &value, sizeof value);
  }
}

// Sums and products are taken of unsigned integers only, whose overflow is defined and gives the
// bits that signed ones would. The 1U keeps narrow ones from being promoted to int.
struct Sum {
  template <typename T>
  static T of(T left, T right) {
    return static_cast<T>(left + right);
  }
};
struct Product {
  template <typename T>
  static T of(T left, T right) {
    return static_cast<T>(1U * left * right);
  }
};
struct Minimum {
  template <typename T>
  static T of(T left, T right) {
    return right < left ? right : left;
  }
};
struct Maximum {
  template <typename T>
  static T of(T left, T right) {
    return left < right ? right : left;
  }
};
struct BitAnd {
  template <typename T>
  static T of(T left, T right) {
    return left & right;
  }
};
struct BitOr {
  template <typename T>
  static T of(T left, T right) {
    return left | right;
  }
};
struct BitXor {
  template <typename T>
  static T of(T left, T right) {
    return left ^ right;
  }
};

template <typename Op>
struct Logical {
  using Bitwise = Op;
  template <typename T>
  static T of(T left, T right) {
    return Op::template of<T>(left != 0, right != 0);
  }
};

template <typename Op, typename T>
void combine_each(const std::byte* left, const std::byte* right, std::byte* out, std::size_t size) {
  for (std::size_t at = 0; at < size; at += sizeof(T)) {
    store(out + at, Op::of(load<T>(left + at), load<T>(right + at)));
  }
}

}  // namespace railmpi::datatype
