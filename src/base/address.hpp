// IP addresses and GIDs, which share one 16-byte form.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace railmpi {

// IPv4 is held as ::ffff:a.b.c.d, as in a RoCE GID.
struct Address {
  std::array<std::uint8_t, 16> bytes{};

  static std::optional<Address> parse(std::string_view text);
  // From the 4 or 16 bytes of a socket address.
  static std::optional<Address> from_bytes(ByteView raw);

  std::string to_string() const;
  // IPv4 too is written in IPv6's notation.
  std::string to_gid_string() const;
  bool is_unspecified() const { return (high() | low()) == 0; }
  bool is_ipv4() const { return high() == 0 && low() >> 32 == 0xffff; }
  bool is_link_local() const {
    return is_ipv4() ? (low() >> 16 & 0xffff) == 0xa9fe : high() >> 54 == 0xfe80 >> 6;
  }
  bool is_loopback() const { return is_ipv4() ? bytes[12] == 127 : high() == 0 && low() == 1; }

  // The halves as numbers. Planning is mostly the comparing of addresses.
  std::uint64_t high() const { return half(0); }
  std::uint64_t low() const { return half(1); }

  bool operator==(const Address& other) const {
    return low() == other.low() && high() == other.high();
  }
  std::strong_ordering operator<=>(const Address& other) const {
    return high() != other.high() ? high() <=> other.high() : low() <=> other.low();
  }

 private:
  std::uint64_t half(std::size_t index) const {
    return __builtin_bswap64(std::bit_cast<std::array<std::uint64_t, 2>>(bytes)[index]);
  }
};

// An address with the length of its subnet's prefix, counted within the address's own family.
struct Cidr {
  Address address;
  int prefix_length = 0;

  static std::optional<Cidr> parse(std::string_view text);
  std::string to_string() const;
  // The same, with the host's bits cleared.
  Cidr subnet() const;
  bool contains(const Address& other) const {
    const std::uint64_t high = address.high() ^ other.high();
    const int common =
        high != 0 ? std::countl_zero(high) : 64 + std::countl_zero(address.low() ^ other.low());
    return address.is_ipv4() ? common >= 96 + prefix_length
                             : common >= prefix_length && !other.is_ipv4();
  }

  auto operator<=>(const Cidr&) const = default;
};

}  // namespace railmpi
