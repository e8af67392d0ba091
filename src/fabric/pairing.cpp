#include "fabric/pairing.hpp"

#include <algorithm>
#include <tuple>

namespace railmpi::fabric {
namespace {

constexpr std::uint16_t kFullMember = 0x8000;
constexpr std::uint16_t kPartitionMask = 0x7fff;
constexpr std::uint16_t kDefaultPkey = 0xffff;
constexpr std::size_t kSubnetPrefixSize = 8;

bool have_one_prefix(const UsableGid& a, const UsableGid& b) {
  return std::memcmp(a.row->address.bytes.data(), b.row->address.bytes.data(), kSubnetPrefixSize) ==
         0;
}

// The order among pairings. Swapping the hosts changes only what follows the GIDs.
auto merit(const Pairing& pairing) {
  const auto& [a, b] = pairing.ends;
  const auto& [low, high] = std::minmax(a.gid->row->address, b.gid->row->address);
  const auto is_tagged = [](const PairingEnd& end) {
    const Interface* interface = end.gid->attachment.interface;
    return interface != nullptr && interface->vlan.has_value();
  };
  return std::tuple(pairing.rank, pairing.doubt, low != high, -pairing.gbps(), low, high,
                    is_tagged(a) || is_tagged(b));
}

bool is_better(const Pairing& a, const Pairing& b) { return merit(a) < merit(b); }

void pair_infiniband(const UsablePort& a, const UsablePort& b, std::vector<Pairing>& found) {
  const auto pkeys = common_pkey(*a.port, *b.port);
  if (!pkeys) return;
  // A port's further GIDs are aliases for the same path, so one pairing is enough.
  for (const UsableGid& at_a : a.gids) {
    for (const UsableGid& at_b : b.gids) {
      if (!have_one_prefix(at_a, at_b)) continue;
      found.push_back({{{{a.port, &at_a, (*pkeys)[0]}, {b.port, &at_b, (*pkeys)[1]}}}});
      return;
    }
  }
}

std::optional<Rank> rank_of(const Gid& gid, Reach reach) {
  // Version 1 is not IP: it reaches whatever is on its Ethernet segment.
  if (gid.type == GidType::kRoceV1) return Rank::kRoceV1;
  const bool ipv4 = gid.address.is_ipv4();
  switch (reach) {
    case Reach::kSubnet: return ipv4 ? Rank::kDirect : Rank::kSubnetIpv6;
    case Reach::kRouted: return ipv4 ? Rank::kRoutedIpv4 : Rank::kRoutedIpv6;
    case Reach::kLinkLocal: return Rank::kLinkLocal;
    case Reach::kNone: break;
  }
  return std::nullopt;
}

// Where no router helps, a shared subnet is a sign of one segment, and an equal VLAN a weaker one.
int doubt_of(Rank rank, Reach reach, const Attachment& a, const Attachment& b) {
  if (rank < Rank::kLinkLocal || reach == Reach::kSubnet) return 0;
  return (reach == Reach::kLinkLocal ? 1 : 2) + (a.interface->vlan == b.interface->vlan ? 0 : 2);
}

bool can_pair(const UsableGid& a, const UsableGid& b) {
  if (a.row->type != b.row->type || a.row->address.is_ipv4() != b.row->address.is_ipv4())
    return false;
  const Inventory& host_a = *a.attachment.host;
  const Inventory& host_b = *b.attachment.host;
  // Both ranks of one host take ends[0] as their own, which works only if the ends are equal.
  if (is_same_host(host_a, host_b)) return a.row->index == b.row->index;
  if (share_network_stack(host_a, host_b)) return true;
  return !has_address(host_b, a.row->address) && !has_address(host_a, b.row->address);
}

int default_pkey_index(const Port& port) {
  const auto found = std::ranges::find(port.pkeys, kDefaultPkey);
  return found == port.pkeys.end() ? 0 : static_cast<int>(found - port.pkeys.begin());
}

void pair_roce(const UsablePort& a, const UsablePort& b, std::vector<Pairing>& found) {
  // Version 1 addresses a port by its MAC, so more than one pairing would repeat the path.
  std::optional<Pairing> best_v1;
  for (const UsableGid& at_a : a.gids) {
    for (const UsableGid& at_b : b.gids) {
      if (!can_pair(at_a, at_b)) continue;
      const Reach reach = reach_between(at_a.attachment, at_b.attachment);
      const std::optional<Rank> rank = rank_of(*at_a.row, reach);
      if (!rank) continue;
      const Pairing pairing{{{{a.port, &at_a, default_pkey_index(*a.port)},
                              {b.port, &at_b, default_pkey_index(*b.port)}}},
                            *rank,
                            doubt_of(*rank, reach, at_a.attachment, at_b.attachment)};
      if (*rank != Rank::kRoceV1) {
        found.push_back(pairing);
      } else if (!best_v1 || is_better(pairing, *best_v1)) {
        best_v1 = pairing;
      }
    }
  }
  if (best_v1) found.push_back(*best_v1);
}

RdmaEnd to_end(const PairingEnd& end) {
  const Port& port = *end.port;
  const Gid& gid = *end.gid->row;
  return {.device = port.device,
          .port = port.number,
          .gid_index = gid.index,
          .gid_type = gid.type,
          .gid = gid.address,
          .pkey_index = end.pkey_index,
          .pkey = port.pkeys.empty() ? kDefaultPkey : port.pkeys[end.pkey_index],
          .lid = port.link == LinkLayer::kInfiniband ? port.lid : std::uint16_t{0}};
}

}  // namespace

double Pairing::gbps() const { return std::min(ends[0].port->gbps, ends[1].port->gbps); }

RdmaRail Pairing::to_rail() const {
  return {.ends = {to_end(ends[0]), to_end(ends[1])},
          .mtu = std::min(ends[0].port->mtu, ends[1].port->mtu)};
}

std::vector<Pairing> find_pairings(const Offer& a, const Offer& b) {
  const bool one_host = is_same_host(*a.host, *b.host);
  std::vector<Pairing> found;
  for (const UsablePort& at_a : a.ports) {
    for (const UsablePort& at_b : b.ports) {
      const Port& port = *at_a.port;
      if (port.link != at_b.port->link) continue;
      if (one_host && (port.device != at_b.port->device || port.number != at_b.port->number))
        continue;
      if (port.link == LinkLayer::kInfiniband) {
        pair_infiniband(at_a, at_b, found);
      } else {
        pair_roce(at_a, at_b, found);
      }
    }
  }
  std::stable_sort(found.begin(), found.end(), is_better);
  return found;
}

bool share_subnet_prefix(const UsablePort& a, const UsablePort& b) {
  return std::ranges::find_first_of(a.gids, b.gids, have_one_prefix) != a.gids.end();
}

std::optional<std::array<int, 2>> common_pkey(const Port& a, const Port& b) {
  std::optional<std::array<int, 2>> best;
  std::tuple<bool, bool, int> best_order;
  for (std::size_t i = 0; i < a.pkeys.size(); ++i) {
    const int partition = a.pkeys[i] & kPartitionMask;
    if (partition == 0) continue;
    for (std::size_t j = 0; j < b.pkeys.size(); ++j) {
      if ((b.pkeys[j] & kPartitionMask) != partition) continue;
      if (((a.pkeys[i] | b.pkeys[j]) & kFullMember) == 0) continue;
      // Two full members first, then the default partition, then the lowest.
      const std::tuple order((a.pkeys[i] & b.pkeys[j] & kFullMember) == 0,
                             partition != kPartitionMask, partition);
      if (best && best_order <= order) continue;
      best = {static_cast<int>(i), static_cast<int>(j)};
      best_order = order;
    }
  }
  return best;
}

}  // namespace railmpi::fabric
