#include "fabric/path_records/record.hpp"

#include <algorithm>

#include "config/path_choices.hpp"

namespace railmpi::fabric::paths {
namespace {

// A port also answers to the link-local prefix, and the administrator may reply with the subnet's.
bool same_guid(const Address& a, const Address& b) {
  return std::equal(a.bytes.begin() + 8, a.bytes.end(), b.bytes.begin() + 8);
}

}  // namespace

std::string Source::name() const { return fmt::format("{}:{}", device, number); }

std::optional<std::uint16_t> Source::pkey_for(int partition) const {
  std::optional<std::uint16_t> best;
  for (const std::uint16_t pkey : pkeys) {
    const bool matches = (pkey & kPartitionMask) != 0 && ((pkey ^ partition) & kPartitionMask) == 0;
    if (matches && pkey > best) best = pkey;
  }
  return best;
}

std::uint32_t Key::hash() const { return static_cast<std::uint32_t>(digest(bytes_of(*this))); }

Address Record::dgid() const { return to_address(wire.dgid); }

Address Record::sgid() const { return to_address(wire.sgid); }

bool Record::answers(const Address& source, const Key& key) const {
  const int mtu_code = wire.mtu & 0x3f;
  return same_guid(sgid(), source) &&
         (key.dlid != 0 ? dlid() == key.dlid : same_guid(dgid(), key.dgid)) &&
         ((pkey() ^ key.pkey) & kPartitionMask) == 0 && dlid() != 0 && dlid() <= kLastUnicastLid &&
         mtu_code >= IBV_MTU_256 && mtu_code <= IBV_MTU_4096;
}

bool may_change_paths(ibv_event_type event) {
  switch (event) {
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_GID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER: return true;
    default: return false;
  }
}

Address to_address(const ibv_gid& gid) { return ByteReader(bytes_of(gid)).get<Address>(); }

ibv_gid to_gid(const Address& address) { return ByteReader(bytes_of(address)).get<ibv_gid>(); }

std::uint64_t digest(ByteView bytes, std::uint64_t salt) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  std::uint64_t state = salt + kOdd;
  const auto absorb = [&](std::uint64_t word) {
    state = (state ^ word) * kOdd;
    state ^= state >> 29;
  };
  while (!bytes.empty()) {
    std::uint64_t word = 0;
    const std::size_t size = std::min(bytes.size(), sizeof word);
    std::memcpy(&word, bytes.data(), size);
    absorb(word);
    bytes = bytes.subspan(size);
  }
  absorb(0);
  return state;
}

}  // namespace railmpi::fabric::paths
