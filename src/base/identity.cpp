#include "base/identity.hpp"

#include <unistd.h>

#include "base/error.hpp"

namespace railmpi {
namespace {

template <typename T>
T random_value() {
  T value;
  if (getentropy(&value, sizeof value) != 0) fail_errno("cannot get random bytes");
  return value;
}

}  // namespace

Secret Secret::random() { return random_value<Secret>(); }

bool Secret::operator==(const Secret& other) const {
  std::byte difference{};
  for (std::size_t i = 0; i < bytes_.size(); ++i) difference |= bytes_[i] ^ other.bytes_[i];
  return difference == std::byte{};
}

std::uint64_t random_number() { return random_value<std::uint64_t>(); }

}  // namespace railmpi
