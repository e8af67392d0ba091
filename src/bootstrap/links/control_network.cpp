#include "bootstrap/links/control_network.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <cstdlib>
#include <cstring>

#include "base/system/ip_socket.hpp"
#include "base/text.hpp"
#include "config/interface_lists.hpp"

namespace railmpi::bootstrap {
namespace {

// By Open MPI's name, so that it also holds for a program that no mpiexec has started.
constexpr const char* kControlInterfacesVariable = "OMPI_MCA_oob_tcp_if_include";

std::vector<Address> addresses_in(std::span<const InterfaceChoice> list) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const Owned<ifaddrs, freeifaddrs> owner(first);
  std::vector<Address> addresses;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || (each->ifa_flags & IFF_UP) == 0) continue;
    const int family = each->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    SocketAddress copy{.ipv6 = {}};
    std::memcpy(&copy, each->ifa_addr, family == AF_INET ? sizeof copy.ipv4 : sizeof copy.ipv6);
    const Address address = copy.address();
    if (address.is_loopback() || (address.is_link_local() && !address.is_ipv4())) continue;
    // Linux labels an interface's further addresses as in eth0:1.
    if (list_admits(list, split(each->ifa_name, ':').front(), address))
      addresses.push_back(address);
  }
  std::ranges::stable_partition(addresses, &Address::is_ipv4);
  return addresses;
}

}  // namespace

std::vector<Address> addresses_of_this_host() { return addresses_in({}); }

void choose_control_interfaces(const std::string& list) {
  setenv(kControlInterfacesVariable, list.c_str(), 1);
}

std::vector<Address> chosen_control_addresses() {
  const char* list = std::getenv(kControlInterfacesVariable);
  try {
    return list == nullptr ? std::vector<Address>() : addresses_in(parse_interfaces(list));
  } catch (const Error&) {
    // mpiexec has warned of it.
    return {};
  }
}

}  // namespace railmpi::bootstrap
