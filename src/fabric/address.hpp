// IP addresses and GIDs, which share one 16-byte form.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace railmpi::fabric {

// IPv4 is held as ::ffff:a.b.c.d, as in a RoCE GID.
struct Address {
  std::array<std::uint8_t, 16> bytes{};

  static std::optional<Address> parse(std::string_view text);
  // From the 4 or 16 bytes of a socket address.
  static std::optional<Address> from_bytes(ByteView raw);

  std::string to_string() const;
  // IPv4 too is written in IPv6's notation.
  std::string to_gid_string() const;
  bool is_unspecified() const;
  bool is_ipv4() const;
  bool is_link_local() const;
  bool is_loopback() const;

  auto operator<=>(const Address&) const = default;
};

// An address with the length of its subnet's prefix, counted within the address's own family.
struct Cidr {
  Address address;
  int prefix_length = 0;

  static std::optional<Cidr> parse(std::string_view text);
  std::string to_string() const;
  // The same, with the host's bits cleared.
  Cidr subnet() const;
  bool contains(const Address& other) const;

  auto operator<=>(const Cidr&) const = default;
};

}  // namespace railmpi::fabric
