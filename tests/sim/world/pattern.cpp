#include "sim/world/pattern.hpp"

#include "sim/world/random.hpp"

namespace railmpi::sim {
namespace {

// Calls `visit` with the place and the bytes of each word, the last of which may be short.
template <typename Visit>
void for_each_word(std::size_t size, std::uint64_t salt, Visit visit) {
  Random random(salt);
  std::uint64_t word = random.next();
  const std::uint64_t step = random.next() | 1;
  std::size_t offset = 0;
  for (; offset + sizeof word <= size; offset += sizeof word, word += step) {
    visit(offset, &word, sizeof word);
  }
  if (offset < size) visit(offset, &word, size - offset);
}

}  // namespace

void fill_pattern(MutableBytes bytes, std::uint64_t salt) {
  for_each_word(bytes.size(), salt, [&](std::size_t offset, const void* word, std::size_t size) {
    std::memcpy(&bytes[offset], word, size);
  });
}

Bytes pattern(std::size_t size, std::uint64_t salt) {
  Bytes bytes(size);
  fill_pattern(bytes, salt);
  return bytes;
}

bool has_pattern(ByteView bytes, std::uint64_t salt) {
  std::uint64_t difference = 0;
  for_each_word(bytes.size(), salt, [&](std::size_t offset, const void* word, std::size_t size) {
    std::uint64_t actual = 0;
    std::uint64_t wanted = 0;
    std::memcpy(&actual, &bytes[offset], size);
    std::memcpy(&wanted, word, size);
    difference |= actual ^ wanted;
  });
  return difference == 0;
}

}  // namespace railmpi::sim
