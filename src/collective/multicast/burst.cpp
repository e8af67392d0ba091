#include "collective/multicast/burst.hpp"

#include <algorithm>

namespace railmpi::collective {
namespace {

// A root is never further ahead than the tree is deep.
constexpr std::int32_t kFurthestAhead = 64;

}  // namespace

Burst::Burst(const Header& header, MutableBytes data, std::size_t fragment_size)
    : header_(header),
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

Burst::Verdict Burst::take(ByteView datagram) {
  if (datagram.size() < sizeof(Header)) return Verdict::kStray;
  ByteReader reader(datagram);
  const auto header = reader.get<Header>();
  const auto ahead = static_cast<std::int32_t>(header.burst - header_.burst);
  if (header.group != header_.group || ahead > kFurthestAhead) return Verdict::kStray;
  if (ahead < 0) return Verdict::kNotNeeded;
  has_passed_ |= ahead > 0;
  if (ahead > 0) return Verdict::kEarly;

  if (header.message_size != header_.message_size || header.fragment >= count_) {
    return Verdict::kStray;
  }
  const MutableBytes room = fragments(header.fragment, 1);
  if (reader.rest().size() != room.size()) return Verdict::kStray;
  const Set bit = Set{1} << header.fragment;
  if ((missing_ & bit) == 0) return Verdict::kNotNeeded;
  copy_bytes(room.data(), reader.rest().data(), room.size());
  missing_ &= ~bit;
  has_passed_ |= header.fragment + 1 == count_;
  return Verdict::kTaken;
}

}  // namespace railmpi::collective
