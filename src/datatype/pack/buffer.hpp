// A message's data in the program's memory, seen as a stream of packed bytes.
#pragma once

#include <cstddef>

#include "base/bytes.hpp"

namespace railmpi::datatype {

// A type map, compiled for packing.
class Layout;

// Copy part of the packed stream of the elements at `base`. `offset` may be any byte of it.
void gather(const Layout& layout, const std::byte* base, std::size_t offset, MutableBytes packed);
void scatter(const Layout& layout, std::byte* base, std::size_t offset, ByteView packed);

void copy_long(std::byte* to, const std::byte* from, std::size_t size);

// Owns nothing: whoever starts an operation keeps the layout alive until it completes.
struct Buffer {
  std::byte* base = nullptr;
  std::size_t size = 0;
  // Null when the data are the `size` bytes at `base`.
  const Layout* layout = nullptr;

  constexpr Buffer() = default;
  constexpr Buffer(std::byte* base, std::size_t size, const Layout* layout = nullptr)
      : base(base), size(size), layout(layout) {}
  // Word by word. A wide load of two fresh words must wait for all earlier stores, and after a send
  // one of those is a miss in another core's cache.
  // NOLINTBEGIN(modernize-use-equals-default, bugprone-unhandled-self-assignment)
  constexpr Buffer(const Buffer& other) : Buffer(other.base, other.size, other.layout) {}
  constexpr Buffer& operator=(const Buffer& other) {
    base = other.base;
    size = other.size;
    layout = other.layout;
    return *this;
  }
  // NOLINTEND(modernize-use-equals-default, bugprone-unhandled-self-assignment)

  static Buffer of(ByteView bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

  bool contiguous() const { return layout == nullptr; }
  // A copy to that buffer would change nothing.
  bool is_already_in(const Buffer& to) const {
    return size == 0 || (base == to.base && layout == to.layout && size <= to.size);
  }

  [[gnu::always_inline]] void pack(std::size_t offset, MutableBytes packed) const {
    if (contiguous()) [[likely]] {
      if (!copy_short(packed.data(), base + offset, packed.size()))
        copy_long(packed.data(), base + offset, packed.size());
    } else {
      gather(*layout, base, offset, packed);
    }
  }
  [[gnu::always_inline]] void unpack(std::size_t offset, ByteView packed) const {
    if (contiguous()) [[likely]] {
      if (!copy_short(base + offset, packed.data(), packed.size()))
        copy_long(base + offset, packed.data(), packed.size());
    } else {
      scatter(*layout, base, offset, packed);
    }
  }
};

// Copies the first `size` packed bytes of one buffer into another.
void copy(const Buffer& from, const Buffer& to, std::size_t size);

}  // namespace railmpi::datatype
