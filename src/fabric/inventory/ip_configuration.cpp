#include "fabric/inventory/ip_configuration.hpp"

#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>

#include <algorithm>
#include <tuple>

#include "fabric/inventory/netlink.hpp"

namespace railmpi::fabric {
namespace {

// A host that speaks BGP may hold far more than its peers need to hear of. The widest are kept.
constexpr std::size_t kMaxRoutes = 1024;

std::optional<Cidr> to_cidr(int family, ByteView address, int prefix_length) {
  if (family != AF_INET && family != AF_INET6) return std::nullopt;
  // A default route's destination has no bytes at all.
  const auto bytes = netlink::head_of<std::array<std::byte, sizeof(in6_addr)>>(address);
  const std::size_t size = family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
  const std::optional<Address> parsed = Address::from_bytes(ByteView(bytes).first(size));
  if (!parsed || parsed->is_ipv4() != (family == AF_INET)) return std::nullopt;
  return Cidr{*parsed, prefix_length};
}

// An IPoIB hardware address is four bytes and a GID. That of the broadcast group holds the P_Key.
std::optional<Address> gid_in(ByteView hardware) {
  constexpr std::size_t kGidOffset = 4;
  if (hardware.size() != kGidOffset + sizeof(Address)) return std::nullopt;
  return Address::from_bytes(hardware.subspan(kGidOffset));
}

std::string interface_name(int index) {
  std::array<char, IF_NAMESIZE> name{};
  return index > 0 && if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

void add_interface(const netlink::Row<ifinfomsg>& link, IpConfiguration& configuration) {
  if (link[IFLA_IFNAME].empty()) return;
  constexpr unsigned kWorking = IFF_UP | IFF_RUNNING;
  Interface& interface = configuration.interfaces[link.ifi_index];
  interface.name = netlink::text_of(link[IFLA_IFNAME]);
  interface.up = (link.ifi_flags & kWorking) == kWorking;
  interface.mtu =
      static_cast<int>(std::min<unsigned>(netlink::head_of<unsigned>(link[IFLA_MTU]), INT32_MAX));
  interface.kind = netlink::text_of(netlink::attribute(link[IFLA_LINKINFO], IFLA_INFO_KIND));
  if (interface.kind == "vlan") {
    const ByteView details = netlink::attribute(link[IFLA_LINKINFO], IFLA_INFO_DATA);
    interface.vlan = netlink::head_of<std::uint16_t>(netlink::attribute(details, IFLA_VLAN_ID));
    interface.parent = interface_name(netlink::head_of<int>(link[IFLA_LINK]));
  }
  interface.master = interface_name(netlink::head_of<int>(link[IFLA_MASTER]));
  if (link.ifi_type != ARPHRD_INFINIBAND) return;
  interface.gid = gid_in(link[IFLA_ADDRESS]);
  if (const auto group = gid_in(link[IFLA_BROADCAST])) {
    interface.pkey = static_cast<std::uint16_t>(group->high() >> 16);
  }
}

void add_address(const netlink::Row<ifaddrmsg>& address, IpConfiguration& configuration) {
  // Nothing can be bound to an address until it has proved unique.
  if ((address.ifa_flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED)) != 0) return;
  const auto interface = configuration.interfaces.find(static_cast<int>(address.ifa_index));
  // Where there are both, the second is the far end of a point-to-point link.
  const ByteView own = address[IFA_LOCAL].empty() ? address[IFA_ADDRESS] : address[IFA_LOCAL];
  const auto cidr = to_cidr(address.ifa_family, own, address.ifa_prefixlen);
  if (cidr && interface != configuration.interfaces.end())
    interface->second.addresses.push_back(*cidr);
}

void add_route(const netlink::Row<rtmsg>& route, IpConfiguration& configuration) {
  if (route.rtm_type != RTN_UNICAST || (route.rtm_flags & RTM_F_CLONED) != 0) return;
  // The kernel's own routes only repeat the addresses' prefixes.
  if (route.rtm_protocol == RTPROT_KERNEL) return;
  const auto to = to_cidr(route.rtm_family, route[RTA_DST], route.rtm_dst_len);
  const auto add_hop = [&](int index) {
    const auto interface = configuration.interfaces.find(index);
    if (to && interface != configuration.interfaces.end())
      configuration.routes.push_back({*to, interface->second.name});
  };
  add_hop(netlink::head_of<int>(route[RTA_OIF]));
  netlink::for_each_record(route[RTA_MULTIPATH], &rtnexthop::rtnh_len,
                           [&](const rtnexthop& hop, ByteView) { add_hop(hop.rtnh_ifindex); });
}

void keep_widest(std::vector<IpRoute>& routes) {
  const auto order = [](const IpRoute& route) {
    return std::tie(route.to.prefix_length, route.to.address, route.interface);
  };
  std::ranges::sort(routes, {}, order);
  routes.erase(std::ranges::unique(routes, {}, order).begin(), routes.end());
  routes.resize(std::min(routes.size(), kMaxRoutes));
}

}  // namespace

IpConfiguration read_ip_configuration() {
  IpConfiguration configuration;
  for (const Bytes& row : netlink::read_table(RTM_GETLINK, "interfaces"))
    add_interface(netlink::Row<ifinfomsg>(row), configuration);
  for (const Bytes& row : netlink::read_table(RTM_GETADDR, "addresses"))
    add_address(netlink::Row<ifaddrmsg>(row), configuration);
  for (const Bytes& row : netlink::read_table(RTM_GETROUTE, "routes"))
    add_route(netlink::Row<rtmsg>(row), configuration);
  keep_widest(configuration.routes);
  return configuration;
}

std::vector<IpoibNeighbour> read_ipoib_neighbours() {
  std::vector<IpoibNeighbour> neighbours;
  for (const Bytes& row : netlink::read_table(RTM_GETNEIGH, "neighbours")) {
    const netlink::Row<ndmsg> entry(row);
    const auto gid = gid_in(entry[NDA_LLADDR]);
    const auto ip = to_cidr(entry.ndm_family, entry[NDA_DST], 0);
    if (gid && ip) neighbours.push_back({entry.ndm_ifindex, ip->address, *gid});
  }
  return neighbours;
}

}  // namespace railmpi::fabric
