// IP addresses and GIDs, which share one 16-byte form.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace railmpi::fabric {

// IPv4 is held as ::ffff:a.b.c.d, as in a RoCE GID.
struct Address {
  std::array<std::uint8_t, 16> bytes{};

  static std::optional<Address> parse(std::string_view text);
  std::string to_string() const;
  bool is_ipv4() const;
  bool is_link_local() const;
  bool is_loopback() const;

  auto operator<=>(const Address&) const = default;
};

}  // namespace railmpi::fabric
