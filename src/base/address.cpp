#include "base/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

namespace railmpi {
namespace {

constexpr std::array<std::uint8_t, 12> kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr std::size_t kIpv4Offset = kIpv4Prefix.size();

std::string format_address(int family, const std::uint8_t* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family, bytes, text.data(), text.size());
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  if (text.size() >= INET6_ADDRSTRLEN || text.find('\0') != std::string_view::npos) return {};
  const std::string terminated(text);
  if (in_addr ipv4{}; inet_pton(AF_INET, terminated.c_str(), &ipv4) == 1) {
    return from_bytes(bytes_of(ipv4));
  }
  if (in6_addr ipv6{}; inet_pton(AF_INET6, terminated.c_str(), &ipv6) == 1) {
    return from_bytes(bytes_of(ipv6));
  }
  return {};
}

std::optional<Address> Address::from_bytes(ByteView raw) {
  if (raw.size() != sizeof(in_addr) && raw.size() != sizeof(in6_addr)) return {};
  Address address;
  std::copy(kIpv4Prefix.begin(), kIpv4Prefix.end(), address.bytes.begin());
  std::memcpy(&address.bytes[address.bytes.size() - raw.size()], raw.data(), raw.size());
  return address;
}

std::string Address::to_string() const {
  return is_ipv4() ? format_address(AF_INET, &bytes[kIpv4Offset]) : to_gid_string();
}

std::string Address::to_gid_string() const { return format_address(AF_INET6, bytes.data()); }

std::optional<Cidr> Cidr::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return {};
  const std::optional<Address> address = Address::parse(text.substr(0, slash));
  const std::string_view digits = text.substr(slash + 1);
  const char* const last = digits.data() + digits.size();
  int length = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, length);
  if (!address || error != std::errc{} || end != last) return {};
  if (length < 0 || length > (address->is_ipv4() ? 32 : 128)) return {};
  return Cidr{*address, length};
}

std::string Cidr::to_string() const {
  return fmt::format("{}/{}", address.to_string(), prefix_length);
}

Cidr Cidr::subnet() const {
  Cidr result = *this;
  int bits_left = prefix_length + (address.is_ipv4() ? 8 * static_cast<int>(kIpv4Offset) : 0);
  for (std::uint8_t& byte : result.address.bytes) {
    byte &= static_cast<std::uint8_t>(0xff00U >> std::clamp(bits_left, 0, 8));
    bits_left -= 8;
  }
  return result;
}

}  // namespace railmpi
