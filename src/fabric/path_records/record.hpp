// The subnet administrator's word on how to get from one InfiniBand port to another.
#pragma once

#include <endian.h>
#include <infiniband/sa.h>

#include <vector>

#include "base/address.hpp"

namespace railmpi::fabric::paths {

// The port at which paths start.
struct Source {
  // "mlx5_0:1"
  std::string name() const;
  // The port's own P_Key for a partition, full if it has both kinds.
  std::optional<std::uint16_t> pkey_for(int partition) const;

  std::string device;
  int number = 0;
  Address gid;
  std::uint16_t lid = 0;
  std::uint16_t sm_lid = 0;
  std::uint8_t sm_sl = 0;
  std::vector<std::uint16_t> pkeys;
  // Each port of the subnet has 2^lmc LIDs.
  int lmc = 0;
  // As on some virtual functions. Only the kernel then knows how to address the administrator.
  bool needs_grh = false;
};

// With the source's GID, all that the answer depends on.
struct Key {
  std::uint32_t hash() const;
  bool operator==(const Key&) const = default;

  // The destination is named by one of these, and the other is zero.
  Address dgid;
  std::uint16_t dlid = 0;
  std::uint16_t pkey = 0;
  std::uint16_t traffic_class = 0;
};

inline constexpr std::uint16_t kLastUnicastLid = 0xbfff;

struct Record {
  Address dgid() const;
  Address sgid() const;
  std::uint16_t dlid() const { return be16toh(wire.dlid); }
  std::uint16_t pkey() const { return be16toh(wire.pkey); }
  int sl() const { return be16toh(wire.qosclass_sl) & 0xf; }
  // In bytes. Only for a record that answers a question.
  int mtu() const { return 128 << (wire.mtu & 0x7); }

  // Whether this is a usable path from `source` to what `key` names.
  bool answers(const Address& source, const Key& key) const;

  ibv_path_record wire{};
};

enum class Outcome : std::uint16_t {
  kFound = 1,
  // The administrator's own words.
  kNoPath,
  kRefused,
  // What became of a look-up without them.
  kTimedOut,
  kCannotAsk,
};

struct Reply {
  Outcome outcome = Outcome::kFound;
  // If one was found.
  Record record;
};

// Whether an adapter's event may mean that paths from its port have changed.
bool may_change_paths(ibv_event_type event);

Address to_address(const ibv_gid& gid);
ibv_gid to_gid(const Address& address);

// Tells damage from data, and spreads keys. It is no defence against an author with a purpose.
std::uint64_t digest(ByteView bytes, std::uint64_t salt = 0);

}  // namespace railmpi::fabric::paths
