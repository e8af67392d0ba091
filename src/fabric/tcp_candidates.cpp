#include "fabric/tcp_candidates.hpp"

#include <algorithm>
#include <tuple>

#include "fabric/reach.hpp"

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

std::vector<TcpRail> over_loopback(const Inventory& host) {
  std::vector<TcpRail> rails;
  for (const std::string_view text : {"127.0.0.1", "::1"}) {
    const TcpEnd end{Address::parse(text).value_or(Address{}), "lo"};
    if (end.address.is_ipv4() || has_address(host, end.address)) rails.push_back({{end, end}});
  }
  return rails;
}

// Those that name `host` alone: a packet for an address that the peer has too never leaves the
// peer.
std::vector<Attachment> own_addresses(const Inventory& host, const Inventory& peer) {
  std::vector<Address> taken;
  for (const Interface& interface : peer.interfaces) {
    for (const Cidr& cidr : interface.addresses) taken.push_back(cidr.address);
  }
  std::ranges::sort(taken);

  std::vector<Attachment> own = attachments_of(host);
  std::erase_if(own, [&](const Attachment& each) {
    return each.cidr.address.is_loopback() || std::ranges::binary_search(taken, each.cidr.address);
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
  return std::ranges::any_of(from.routes, leads_there, &Route::to) ||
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

auto merit(const Candidate& candidate) {
  const auto& [a, b, way] = candidate;
  const auto& [low, high] = std::minmax(a->cidr.address, b->cidr.address);
  const bool link_local = way == Way::kLinkLocal;
  const bool vlans_differ = link_local && a->interface->vlan != b->interface->vlan;
  // An IPv4 link-local address mostly leads to the host's own management controller.
  const bool lesser_family = low.is_ipv4() == link_local;
  // Large frames mark the network that was built for data.
  const int mtu = std::min(a->interface->mtu, b->interface->mtu);
  return std::tuple(way, vlans_differ, -mtu, lesser_family, low, high);
}

}  // namespace

std::vector<TcpRail> tcp_candidates(const Inventory& a, const Inventory& b, std::size_t limit) {
  if (share_network_stack(a, b)) return over_loopback(a);

  const std::vector<Attachment> of_a = own_addresses(a, b);
  const std::vector<Attachment> of_b = own_addresses(b, a);
  std::vector<Candidate> candidates;
  for (const Attachment& at_a : of_a) {
    for (const Attachment& at_b : of_b) {
      if (const auto way = way_between(at_a, at_b)) candidates.push_back({&at_a, &at_b, *way});
    }
  }
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& x, const Candidate& y) { return merit(x) < merit(y); });

  // No one way takes more than half the places, since its candidates tend to fail together.
  std::array<std::size_t, static_cast<std::size_t>(Way::kDetour) + 1> taken{};
  std::vector<TcpRail> rails;
  for (const auto& [at_a, at_b, way] : candidates) {
    if (rails.size() == limit) break;
    // Beside a straight way, a detour would only lead over the same wires again.
    if (way == Way::kDetour && candidates.front().way <= Way::kRouted) break;
    if (2 * taken[static_cast<std::size_t>(way)]++ < limit)
      rails.push_back({{to_end(*at_a), to_end(*at_b)}});
  }
  return rails;
}

}  // namespace railmpi::fabric
