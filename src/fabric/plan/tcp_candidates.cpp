#include "fabric/plan/tcp_candidates.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "fabric/plan/overrides.hpp"
#include "fabric/plan/reach.hpp"

namespace railmpi::fabric {
namespace {

// A host that runs containers may have thousands, and each is tried against each of the peer's.
constexpr std::size_t kMaxAddressesPerHost = 128;

// Best first. kDetour is for an address that is not on the interface by which its packets leave, as
// where a host announces the address of its loopback interface.
enum class Way { kSubnet, kRouted, kLinkLocal, kDetour };

struct Candidate {
  const Attachment* a;
  const Attachment* b;
  Way way;
};

TcpEnd to_end(const Attachment& attachment) {
  return {attachment.cidr.address, attachment.interface->name};
}

std::vector<TcpRail> within_one_stack(const Offer& offer, std::size_t limit) {
  const Inventory& host = *offer.host;
  std::vector<TcpRail> rails;
  for (const std::string_view text : {"127.0.0.1", "::1"}) {
    const TcpEnd end{Address::parse(text).value_or(Address{}), "lo"};
    if (!admits_for_tcp(offer.choices, end.interface, end.address)) continue;
    if (end.address.is_ipv4() || has_address(host, end.address)) rails.push_back({{end, end}});
  }
  if (!rails.empty()) return rails;
  for (const Attachment& each : attachments_of(host)) {
    const Address& address = each.cidr.address;
    if (rails.size() < limit && admits_for_tcp(offer.choices, each.interface->name, address)) {
      rails.push_back({{to_end(each), to_end(each)}});
    }
  }
  return rails;
}

// Those that name `host` alone: a packet for an address that the peer has too never leaves the
// peer.
std::vector<Attachment> own_addresses(const Offer& offer, const Inventory& peer) {
  std::vector<Address> taken;
  for (const Interface& interface : peer.interfaces) {
    for (const Cidr& cidr : interface.addresses) taken.push_back(cidr.address);
  }
  std::ranges::sort(taken);

  std::vector<Attachment> own = attachments_of(*offer.host);
  std::erase_if(own, [&](const Attachment& each) {
    const Address& address = each.cidr.address;
    return address.is_loopback() || !admits_address(offer.choices, address) ||
           !admits_for_tcp(offer.choices, each.interface->name, address) ||
           std::ranges::binary_search(taken, address);
  });
  std::ranges::sort(own, {}, [](const Attachment& each) {
    return std::tuple(each.cidr.address.is_link_local(),
                      each.cidr.prefix_length == (each.cidr.address.is_ipv4() ? 32 : 128),
                      each.cidr, std::string_view(each.interface->name));
  });
  own.resize(std::min(own.size(), kMaxAddressesPerHost));
  return own;
}

bool has_any_way(const Inventory& from, const Address& to) {
  const auto leads_there = [&](const Cidr& cidr) { return cidr.contains(to); };
  return std::ranges::any_of(from.routes, leads_there, &IpRoute::to) ||
         std::ranges::any_of(from.interfaces, [&](const Interface& interface) {
           return interface.up && std::ranges::any_of(interface.addresses, leads_there);
         });
}

std::optional<Way> way_between(const Attachment& a, const Attachment& b) {
  switch (reach_between(a, b)) {
    case Reach::kSubnet: return Way::kSubnet;
    case Reach::kRouted: return Way::kRouted;
    case Reach::kLinkLocal: return Way::kLinkLocal;
    case Reach::kNone: break;
  }
  const Address& at_a = a.cidr.address;
  const Address& at_b = b.cidr.address;
  if (at_a.is_ipv4() != at_b.is_ipv4() || at_a.is_link_local() || at_b.is_link_local())
    return std::nullopt;
  if (has_any_way(*a.host, at_b) && has_any_way(*b.host, at_a)) return Way::kDetour;
  return std::nullopt;
}

int mtu_of(const Candidate& candidate) {
  return std::min(candidate.a->interface->mtu, candidate.b->interface->mtu);
}

auto merit(const Candidate& candidate) {
  const auto& [a, b, way] = candidate;
  const auto& [low, high] = std::minmax(a->cidr.address, b->cidr.address);
  const bool link_local = way == Way::kLinkLocal;
  const bool vlans_differ = link_local && a->interface->vlan != b->interface->vlan;
  // An IPv4 link-local address mostly leads to the host's own management controller.
  const bool lesser_family = low.is_ipv4() == link_local;
  // Large frames mark the network that was built for data.
  return std::tuple(way, vlans_differ, -mtu_of(candidate), lesser_family, low, high);
}

bool is_better_candidate(const Candidate& x, const Candidate& y) { return merit(x) < merit(y); }

bool carries_roce(const Attachment& attachment) {
  return std::ranges::any_of(attachment.host->ports, [&](const Port& port) {
    return std::ranges::find(port.gids, attachment.cidr.address, &Gid::address) != port.gids.end();
  });
}

// Networks of one kind tend to fail together, and the RDMA rails with them. So every kind gets a
// place before any gets a second, and a host's many rails cannot crowd out its plain Ethernet.
std::vector<Candidate> choose_varied(const std::vector<Candidate>& best_first, std::size_t limit) {
  std::map<std::tuple<Way, int, bool, bool>, std::size_t> seen;
  std::vector<std::vector<Candidate>> rounds(limit);
  for (const Candidate& each : best_first) {
    const std::size_t round =
        seen[{each.way, mtu_of(each), each.a->cidr.address.is_ipv4(), carries_roce(*each.a)}]++;
    if (round < limit) rounds[round].push_back(each);
  }
  std::vector<Candidate> chosen;
  for (const auto& round : rounds) chosen.insert(chosen.end(), round.begin(), round.end());
  chosen.resize(std::min(chosen.size(), limit));
  std::stable_sort(chosen.begin(), chosen.end(), is_better_candidate);
  return chosen;
}

}  // namespace

std::vector<TcpRail> tcp_candidates(const Offer& a, const Offer& b, std::size_t limit) {
  if (share_network_stack(*a.host, *b.host)) return within_one_stack(a, limit);

  const std::vector<Attachment> of_a = own_addresses(a, *b.host);
  const std::vector<Attachment> of_b = own_addresses(b, *a.host);
  std::vector<Candidate> candidates;
  for (const Attachment& at_a : of_a) {
    for (const Attachment& at_b : of_b) {
      if (const auto way = way_between(at_a, at_b)) candidates.push_back({&at_a, &at_b, *way});
    }
  }
  std::stable_sort(candidates.begin(), candidates.end(), is_better_candidate);
  // Beside a straight way, a detour would only lead over the same wires again.
  if (!candidates.empty() && candidates.front().way <= Way::kRouted) {
    std::erase_if(candidates, [](const Candidate& each) { return each.way == Way::kDetour; });
  }

  std::vector<TcpRail> rails;
  for (const Candidate& each : choose_varied(candidates, limit)) {
    rails.push_back({{to_end(*each.a), to_end(*each.b)}});
  }
  return rails;
}

}  // namespace railmpi::fabric
