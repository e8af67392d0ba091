// Reduces a message while it arrives, so that fragments are combined straight from their frames
// and are never stored.
#pragma once

#include "base/bytes.hpp"
#include "datatype/reduce/reduction.hpp"

namespace railmpi::engine {

// It runs deep in the engine, so the operation must be a predefined one.
struct Fusion {
  const datatype::Reduction* reduction = nullptr;
  // One operand is the buffer of the receive.
  const std::byte* left = nullptr;
  const std::byte* right = nullptr;
  MutableBytes out{};
  bool receives_left = false;
  // The bytes at the start of `out` that are final.
  std::size_t done = 0;

  // If it declines, the fragment must be put in the buffer.
  bool take(std::size_t offset, ByteView fragment) {
    if (offset != done || fragment.size() % reduction->unit() != 0) return false;
    reduction->combine(receives_left ? fragment.data() : left + done,
                       receives_left ? right + done : fragment.data(), out.data() + done,
                       fragment.size());
    done += fragment.size();
    return true;
  }
  // Combines what is in the buffer, once all has come.
  void finish() {
    if (done < out.size()) take(done, {(receives_left ? left : right) + done, out.size() - done});
  }
};

}  // namespace railmpi::engine
