// Views of raw memory, and a checked way to write and read records in it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.hpp"

namespace railmpi {

static_assert(std::endian::native == std::endian::little, "wire formats are little-endian");

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kCacheLine = 64;

// `unit` is a power of two.
constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) & ~(unit - 1);
}

template <typename T>
concept Plain = std::is_trivially_copyable_v<T>;

template <Plain T>
ByteView bytes_of(const T& value) {
  return {reinterpret_cast<const std::byte*>(&value), sizeof value};
}

template <Plain T>
MutableBytes room_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

inline ByteView text_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

inline std::string_view bytes_text(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline constexpr std::size_t kLongestShortCopy = 32;

template <std::size_t kWidth>
[[gnu::always_inline]] inline void copy_both_ends(std::byte* to, const std::byte* from,
                                                  std::size_t size) {
  std::memcpy(to, from, kWidth);
  std::memcpy(to + size - kWidth, from + size - kWidth, kWidth);
}

// memcpy without the call. It does nothing, and says so, for more than kLongestShortCopy bytes.
// Either pointer may be null when `size` is zero.
[[gnu::always_inline]] inline bool copy_short(std::byte* to, const std::byte* from,
                                              std::size_t size) {
  if (size >= 8 && size <= 16) [[likely]] {
    copy_both_ends<8>(to, from, size);
  } else if (size > kLongestShortCopy) {
    return false;
  } else if (size > 16) {
    copy_both_ends<16>(to, from, size);
  } else if (size >= 4) {
    copy_both_ends<4>(to, from, size);
  } else if (size != 0) {
    copy_both_ends<1>(to, from, size);
    to[size / 2] = from[size / 2];
  }
  return true;
}

[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from,
                                              std::size_t size) {
  if (!copy_short(to, from, size)) std::memcpy(to, from, size);
}

class ByteWriter {
 public:
  template <Plain T>
  ByteWriter& put(const T& value) {
    return put_raw(bytes_of(value));
  }
  ByteWriter& put_raw(ByteView bytes);
  // A 32-bit length, then the bytes.
  ByteWriter& put_sized(ByteView bytes);
  ByteWriter& put_text(std::string_view text) { return put_sized(text_bytes(text)); }

  ByteView view() const { return bytes_; }
  Bytes take() { return std::move(bytes_); }

 private:
  Bytes bytes_;
};

// Reads what ByteWriter wrote, and throws rather than pass the end.
class ByteReader {
 public:
  explicit ByteReader(ByteView bytes) : rest_(bytes) {}

  template <Plain T>
  [[gnu::always_inline]] T get() {
    T value;
    std::memcpy(&value, get_raw(sizeof value).data(), sizeof value);
    return value;
  }
  [[gnu::always_inline]] ByteView get_raw(std::size_t size) {
    if (size > rest_.size()) [[unlikely]] {
      fail_short(size, rest_.size());
    }
    const ByteView taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }
  ByteView get_sized() { return get_raw(get<std::uint32_t>()); }
  std::string_view get_text() { return bytes_text(get_sized()); }

  ByteView rest() const { return rest_; }

 private:
  [[noreturn, gnu::cold]] static void fail_short(std::size_t wanted, std::size_t left);

  ByteView rest_;
};

}  // namespace railmpi
