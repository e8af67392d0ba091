// Each buffer is just large enough, so that AddressSanitizer sees any access past it.
#include "datatype/pack/vector_copy.hpp"

#include <gtest/gtest.h>

namespace railmpi::datatype {
namespace {

Bytes counting(std::size_t size) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(1 + i % 251);
  return bytes;
}

constexpr auto kCopyBytes = [](std::byte* to, const std::byte* from, std::size_t size) {
  copy_bytes(to, from, size);
};

TEST(VectorCopy, CopiesAnySizeAtAnyAlignment) {
  for (const auto copy : {copy_frame, copy_past_cache, +kCopyBytes}) {
    for (std::size_t size = 0; size < 5000; size += size < 70 ? 1 : 23 + size / 8) {
      for (std::size_t offset = 0; offset < 70; offset += 3) {
        const Bytes from = counting(size);
        Bytes to(offset + size);
        Bytes expected(offset);
        expected.insert(expected.end(), from.begin(), from.end());
        copy(to.data() + offset, from.data(), size);
        finish_copies_past_cache();
        ASSERT_EQ(to, expected) << size << " bytes at " << offset;
      }
    }
  }
}

}  // namespace
}  // namespace railmpi::datatype
