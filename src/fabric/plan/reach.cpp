#include "fabric/plan/reach.hpp"

#include <algorithm>

namespace railmpi::fabric {
namespace {

bool has_way(const Attachment& from, const Address& to) {
  return from.cidr.contains(to) ||
         std::ranges::any_of(from.host->routes, [&](const IpRoute& route) {
           return route.interface == from.interface->name && route.to.contains(to);
         });
}

}  // namespace

Reach reach_between(const Attachment& a, const Attachment& b) {
  const Address& at_a = a.cidr.address;
  const Address& at_b = b.cidr.address;
  if (at_a.is_ipv4() != at_b.is_ipv4()) return Reach::kNone;
  if (at_a.is_link_local() || at_b.is_link_local()) {
    return at_a.is_link_local() && at_b.is_link_local() ? Reach::kLinkLocal : Reach::kNone;
  }
  if (a.cidr.contains(at_b) && b.cidr.contains(at_a)) return Reach::kSubnet;
  return has_way(a, at_b) && has_way(b, at_a) ? Reach::kRouted : Reach::kNone;
}

std::vector<Attachment> attachments_of(const Inventory& host) {
  std::vector<Attachment> attachments;
  for (const Interface& interface : host.interfaces) {
    if (!interface.up) continue;
    for (const Cidr& cidr : interface.addresses) attachments.push_back({&host, &interface, cidr});
  }
  return attachments;
}

bool has_address(const Inventory& host, const Address& address) {
  return std::ranges::any_of(host.interfaces, [&](const Interface& interface) {
    return std::ranges::find(interface.addresses, address, &Cidr::address) !=
           interface.addresses.end();
  });
}

bool is_same_host(const Inventory& a, const Inventory& b) {
  return a.host == b.host && a.network_stack == b.network_stack;
}

bool share_network_stack(const Inventory& a, const Inventory& b) {
  return a.network_stack == b.network_stack && (!a.network_stack.empty() || a.host == b.host);
}

}  // namespace railmpi::fabric
