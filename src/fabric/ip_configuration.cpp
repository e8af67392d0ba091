#include "fabric/ip_configuration.hpp"

#include <linux/if_addr.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netlink/cache.h>
#include <netlink/netlink.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/link/vlan.h>
#include <netlink/route/neighbour.h>
#include <netlink/route/route.h>

#include <algorithm>
#include <tuple>

#include "base/handles.hpp"

namespace railmpi::fabric {
namespace {

// A host that speaks BGP may hold far more than its peers need to hear of. The widest are kept.
constexpr std::size_t kMaxRoutes = 1024;

void check(int result, std::string_view what) {
  if (result < 0) fail("cannot read this host's {} over netlink: {}", what, nl_geterror(result));
}

// Calls `visit` on each Object in the cache that `load` makes.
template <typename Object, typename Load, typename Visit>
void for_each_in(std::string_view what, Load load, Visit visit) {
  nl_cache* loaded = nullptr;
  check(load(&loaded), what);
  const Owned<nl_cache, nl_cache_free> cache(loaded);
  for (nl_object* each = nl_cache_get_first(loaded); each != nullptr;
       each = nl_cache_get_next(each)) {
    visit(reinterpret_cast<Object*>(each));
  }
}

std::optional<Cidr> to_cidr(int family, nl_addr* address, int prefix_length) {
  if ((family != AF_INET && family != AF_INET6) || address == nullptr) return std::nullopt;
  // A default route's destination has no bytes at all.
  std::array<std::byte, sizeof(in6_addr)> bytes{};
  const std::size_t size = family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
  std::memcpy(bytes.data(), nl_addr_get_binary_addr(address),
              std::min<std::size_t>(size, nl_addr_get_len(address)));
  const std::optional<Address> parsed = Address::from_bytes(ByteView(bytes).first(size));
  if (!parsed || parsed->is_ipv4() != (family == AF_INET)) return std::nullopt;
  return Cidr{*parsed, prefix_length};
}

// An IPoIB hardware address is four bytes and a GID. That of the broadcast group holds the P_Key.
std::optional<Address> gid_in(nl_addr* hardware) {
  constexpr std::size_t kGidOffset = 4;
  constexpr std::size_t kSize = kGidOffset + sizeof(Address);
  if (hardware == nullptr || nl_addr_get_len(hardware) != kSize) return std::nullopt;
  const auto* bytes = static_cast<const std::byte*>(nl_addr_get_binary_addr(hardware));
  return Address::from_bytes(ByteView(bytes, kSize).subspan(kGidOffset));
}

std::string interface_name(int index) {
  std::array<char, IF_NAMESIZE> name{};
  return index > 0 && if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

void add_interface(rtnl_link* link, IpConfiguration& configuration) {
  const char* name = rtnl_link_get_name(link);
  if (name == nullptr) return;
  constexpr unsigned kWorking = IFF_UP | IFF_RUNNING;
  Interface& interface = configuration.interfaces[rtnl_link_get_ifindex(link)];
  interface.name = name;
  interface.up = (rtnl_link_get_flags(link) & kWorking) == kWorking;
  interface.mtu = static_cast<int>(std::min<unsigned>(rtnl_link_get_mtu(link), INT32_MAX));
  if (rtnl_link_is_vlan(link) != 0) interface.vlan = rtnl_link_vlan_get_id(link);
  if (const char* kind = rtnl_link_get_type(link)) interface.kind = kind;
  if (interface.vlan) interface.parent = interface_name(rtnl_link_get_link(link));
  interface.master = interface_name(rtnl_link_get_master(link));
  if (rtnl_link_get_arptype(link) != ARPHRD_INFINIBAND) return;
  interface.gid = gid_in(rtnl_link_get_addr(link));
  if (const auto group = gid_in(rtnl_link_get_broadcast(link))) {
    interface.pkey = static_cast<std::uint16_t>(group->high() >> 16);
  }
}

void add_address(rtnl_addr* address, IpConfiguration& configuration) {
  // Nothing can be bound to an address until it has proved unique.
  if ((rtnl_addr_get_flags(address) & (IFA_F_TENTATIVE | IFA_F_DADFAILED)) != 0) return;
  const auto interface = configuration.interfaces.find(rtnl_addr_get_ifindex(address));
  const auto cidr = to_cidr(rtnl_addr_get_family(address), rtnl_addr_get_local(address),
                            rtnl_addr_get_prefixlen(address));
  if (cidr && interface != configuration.interfaces.end())
    interface->second.addresses.push_back(*cidr);
}

void add_route(rtnl_route* route, IpConfiguration& configuration) {
  nl_addr* destination = rtnl_route_get_dst(route);
  if (rtnl_route_get_type(route) != RTN_UNICAST || destination == nullptr) return;
  // The kernel's own routes only repeat the addresses' prefixes.
  if (rtnl_route_get_protocol(route) == RTPROT_KERNEL) return;
  const auto to = to_cidr(rtnl_route_get_family(route), destination,
                          static_cast<int>(nl_addr_get_prefixlen(destination)));
  for (int i = 0; to && i < rtnl_route_get_nnexthops(route); ++i) {
    rtnl_nexthop* hop = rtnl_route_nexthop_n(route, i);
    const auto interface = configuration.interfaces.find(rtnl_route_nh_get_ifindex(hop));
    if (interface != configuration.interfaces.end())
      configuration.routes.push_back({*to, interface->second.name});
  }
}

void keep_widest(std::vector<Route>& routes) {
  const auto order = [](const Route& route) {
    return std::tie(route.to.prefix_length, route.to.address, route.interface);
  };
  std::ranges::sort(routes, {}, order);
  routes.erase(std::ranges::unique(routes, {}, order).begin(), routes.end());
  routes.resize(std::min(routes.size(), kMaxRoutes));
}

Owned<nl_sock, nl_socket_free> connect_netlink() {
  Owned<nl_sock, nl_socket_free> socket(nl_socket_alloc());
  check(socket ? nl_connect(socket.get(), NETLINK_ROUTE) : -NLE_NOMEM, "network configuration");
  return socket;
}

}  // namespace

IpConfiguration read_ip_configuration() {
  const auto owner = connect_netlink();
  nl_sock* socket = owner.get();
  IpConfiguration configuration;
  for_each_in<rtnl_link>(
      "interfaces",
      [&](nl_cache** cache) { return rtnl_link_alloc_cache(socket, AF_UNSPEC, cache); },
      [&](rtnl_link* link) { add_interface(link, configuration); });
  for_each_in<rtnl_addr>(
      "addresses", [&](nl_cache** cache) { return rtnl_addr_alloc_cache(socket, cache); },
      [&](rtnl_addr* address) { add_address(address, configuration); });
  for_each_in<rtnl_route>(
      "routes",
      [&](nl_cache** cache) { return rtnl_route_alloc_cache(socket, AF_UNSPEC, 0, cache); },
      [&](rtnl_route* route) { add_route(route, configuration); });
  keep_widest(configuration.routes);
  return configuration;
}

std::vector<IpoibNeighbour> read_ipoib_neighbours() {
  const auto socket = connect_netlink();
  std::vector<IpoibNeighbour> neighbours;
  for_each_in<rtnl_neigh>(
      "neighbours", [&](nl_cache** cache) { return rtnl_neigh_alloc_cache(socket.get(), cache); },
      [&](rtnl_neigh* entry) {
        const auto gid = gid_in(rtnl_neigh_get_lladdr(entry));
        const auto ip = to_cidr(rtnl_neigh_get_family(entry), rtnl_neigh_get_dst(entry), 0);
        if (gid && ip) neighbours.push_back({rtnl_neigh_get_ifindex(entry), ip->address, *gid});
      });
  return neighbours;
}

}  // namespace railmpi::fabric
