#include "collective/multicast/burst.hpp"

#include <algorithm>

namespace railmpi::collective {
namespace {

// A root is never further ahead than the tree is deep.
constexpr std::int64_t kFurthestAhead = 64;

Cipher::NonceView nonce_in(const Burst::Header& header) {
  static_assert(sizeof header == sizeof header.group + Cipher::kNonceSize);
  return bytes_of(header).last<Cipher::kNonceSize>();
}

}  // namespace

Burst::Burst(const Cipher& cipher, const Header& header, MutableBytes data,
             std::size_t fragment_size)
    : cipher_(&cipher),
      header_(header),
      data_(data),
      fragment_size_(fragment_size),
      count_(std::max<std::size_t>(1, (data.size() + fragment_size - 1) / fragment_size)),
      missing_(all()) {}

Burst::Header Burst::header_of(std::uint32_t fragment) const {
  Header header = header_;
  header.fragment = fragment;
  return header;
}

MutableBytes Burst::fragments(std::uint32_t first, std::uint32_t count) const {
  const MutableBytes rest = data_.subspan(first * fragment_size_);
  return rest.first(std::min(rest.size(), count * fragment_size_));
}

ByteView Burst::seal(std::uint32_t fragment, Bytes& room) const {
  cipher_->seal(nonce_in(header_of(fragment)), fragments(fragment, 1), room);
  return room;
}

Burst::Verdict Burst::take(ByteView datagram) {
  if (datagram.size() < kOverhead) return Verdict::kStray;
  ByteReader reader(datagram);
  const auto header = reader.get<Header>();
  const auto ahead = static_cast<std::int64_t>(header.burst - header_.burst);
  if (header.group != header_.group || ahead > kFurthestAhead) return Verdict::kStray;
  if (ahead < 0) return Verdict::kNotNeeded;
  if (ahead > 0) {
    // It stays ahead of all that come after it, so it must be genuine too.
    Bytes unused(datagram.size() - kOverhead);
    if (!cipher_->open(nonce_in(header), reader.rest(), unused)) return Verdict::kStray;
    has_passed_ = true;
    return Verdict::kEarly;
  }

  if (header.message_size != header_.message_size || header.fragment >= count_) {
    return Verdict::kStray;
  }
  const Set bit = Set{1} << header.fragment;
  if ((missing_ & bit) == 0) return Verdict::kNotNeeded;
  if (!cipher_->open(nonce_in(header), reader.rest(), fragments(header.fragment, 1))) {
    return Verdict::kStray;
  }
  missing_ &= ~bit;
  has_passed_ |= header.fragment + 1 == count_;
  return Verdict::kTaken;
}

}  // namespace railmpi::collective
