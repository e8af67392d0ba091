#include "sim/world/pattern.hpp"

#include "sim/world/random.hpp"

namespace railmpi::sim {

void fill_pattern(MutableBytes bytes, std::uint64_t salt) {
  Random random(salt);
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof salt) {
    const std::uint64_t word = random.next();
    copy_bytes(&bytes[offset], bytes_of(word).data(), std::min(sizeof word, bytes.size() - offset));
  }
}

Bytes pattern(std::size_t size, std::uint64_t salt) {
  Bytes bytes(size);
  fill_pattern(bytes, salt);
  return bytes;
}

bool has_pattern(ByteView bytes, std::uint64_t salt) {
  return bytes_text(bytes) == bytes_text(pattern(bytes.size(), salt));
}

}  // namespace railmpi::sim
