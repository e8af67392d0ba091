#include "bootstrap/hex.hpp"

#include <charconv>

namespace railmpi::bootstrap {

std::string to_hex(ByteView bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const std::byte byte : bytes) {
    text += {kDigits[std::to_integer<int>(byte) / 16], kDigits[std::to_integer<int>(byte) % 16]};
  }
  return text;
}

std::optional<Bytes> from_hex(std::string_view text) {
  Bytes bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    std::uint8_t value = 0;
    if (std::from_chars(text.data(), text.data() + 2, value, 16).ptr != text.data() + 2) break;
    bytes.push_back(std::byte{value});
  }
  return text.empty() ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace railmpi::bootstrap
