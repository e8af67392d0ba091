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

  static Buffer of(ByteView bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

  bool contiguous() const { return layout == nullptr; }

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
