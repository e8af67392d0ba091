#include "fabric/plan/host_kinds.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "fabric/findings/finding_set.hpp"
#include "fabric/plan/overrides.hpp"

namespace railmpi::fabric {
namespace {

// Which hosts have something: one, or several.
class Holders {
 public:
  void add(const Inventory& host) {
    are_several_ |= first_ != nullptr && first_ != &host;
    first_ = &host;
  }
  bool are_several() const { return are_several_; }
  bool include_other_than(const Inventory& host) const { return are_several_ || first_ != &host; }

 private:
  const Inventory* first_ = nullptr;
  bool are_several_ = false;
};

// Describes a host by all that a plan depends on, and by nothing that is merely its own.
class Profiler {
 public:
  explicit Profiler(std::span<const Offer> offers) {
    for (const Offer& offer : offers) note_holdings(*offer.host);
    for (const Offer& offer : offers) {
      for (const Attachment& each : attachments_of(*offer.host)) {
        for (const Cidr& subnet : subnets_around(each.cidr.address)) {
          if (subnets_.at(subnet).include_other_than(*offer.host)) joining_.insert(subnet);
        }
      }
    }
  }

  std::string profile(const Offer& offer) const {
    const Inventory& host = *offer.host;
    const PathChoices& choices = offer.choices;
    std::string text = fmt::format(
        "{} {} {} {} {}", stacks_.at(host.network_stack).are_several() ? host.network_stack : "",
        offer.refusal ? static_cast<int>(offer.refusal->cause) : -1, choices.pkey.value_or(-1),
        choices.sl.value_or(-1), choices.traffic_class.value_or(-1));
    for (const DeviceChoice& device : choices.devices) text += ' ' + device.to_string();
    if (!host.ports.empty()) text += to_string(host.ports.front().link);
    for (const auto& [port, problem] : offer.skipped) {
      text += fmt::format("\nskipped {} {} {} {}", port->device, port->number,
                          to_string(port->link), static_cast<int>(problem.cause));
    }
    for (const UsablePort& usable : offer.ports) text += port_profile(usable, offer);
    // A container's interface has a name of its own, and is otherwise like the next.
    std::set<std::string> ways;
    for (const Attachment& each : attachments_of(host))
      ways.insert(attachment_profile(each, offer));
    for (const IpRoute& route : host.routes) ways.insert("\nroute " + subnet_profile(route.to));
    for (const Interface& interface : host.interfaces) {
      for (const Cidr& cidr : interface.addresses) {
        if (addresses_.at(cidr.address).are_several())
          ways.insert("\nhas " + cidr.address.to_string());
      }
    }
    for (const std::string& way : ways) text += way;
    return text + tie_profile(offer);
  }

 private:
  void note_holdings(const Inventory& host) {
    const auto note_subnet = [&](const Cidr& cidr) {
      subnets_[cidr.subnet()].add(host);
      prefix_lengths_.insert(cidr.prefix_length);
    };
    stacks_[host.network_stack].add(host);
    for (const IpRoute& route : host.routes) note_subnet(route.to);
    for (const Interface& interface : host.interfaces) {
      for (const Cidr& cidr : interface.addresses) {
        addresses_[cidr.address].add(host);
        note_subnet(cidr);
      }
    }
  }

  std::vector<Cidr> subnets_around(const Address& address) const {
    std::vector<Cidr> around;
    for (const int length : prefix_lengths_) {
      const Cidr subnet = Cidr{address, length}.subnet();
      if (subnets_.contains(subnet) && subnet.contains(address)) around.push_back(subnet);
    }
    return around;
  }

  std::string subnet_profile(const Cidr& cidr) const {
    return joining_.contains(cidr.subnet()) ? cidr.subnet().to_string() : "";
  }

  std::string attachment_profile(const Attachment& at, const Offer& offer) const {
    const Address& address = at.cidr.address;
    std::string text =
        fmt::format("\naddress {} {} {} {} {} {} {} {} {} in",
                    addresses_.at(address).are_several() ? address.to_string() : "",
                    subnet_profile(at.cidr), address.is_ipv4(), address.is_link_local(),
                    address.is_loopback(), admits_address(offer.choices, address),
                    admits_for_tcp(offer.choices, at.interface->name, address),
                    at.interface->vlan.value_or(-1), at.interface->mtu);
    for (const Cidr& subnet : subnets_around(address)) {
      if (joining_.contains(subnet)) text += ' ' + subnet.to_string();
    }
    std::set<std::string> routes;
    for (const IpRoute& route : offer.host->routes) {
      if (route.interface == at.interface->name) routes.insert(subnet_profile(route.to));
    }
    for (const std::string& route : routes) text += " to " + route;
    return text;
  }

  std::string port_profile(const UsablePort& usable, const Offer& offer) const {
    const Port& port = *usable.port;
    std::string text =
        fmt::format("\nport {} {} {} {} {} {} {}", port.device, port.number, to_string(port.link),
                    port.gbps, port.mtu, port.sm_lid, port.tos.value_or(-1));
    for (const std::uint16_t pkey : port.pkeys) text += fmt::format(" {}", pkey);
    // The order of a table's rows differs from boot to boot.
    std::set<std::string> rows;
    for (const UsableGid& gid : usable.gids) {
      rows.insert(gid.row->type == GidType::kIb
                      ? fmt::format("\nprefix {}", gid.row->address.high())
                      : fmt::format("\n{} {}{}", to_string(gid.row->type), gid.is_on_tunnel,
                                    attachment_profile(gid.attachment, offer)));
    }
    for (const std::string& row : rows) text += row;
    return text;
  }

  // Ties go by the order of GIDs, which shows only where a host's ports differ.
  static std::string tie_profile(const Offer& offer) {
    std::multimap<std::pair<LinkLayer, Address>, const Port*> by_gid;
    for (const UsablePort& usable : offer.ports) {
      for (const UsableGid& gid : usable.gids)
        by_gid.emplace(std::pair(usable.port->link, gid.row->address), usable.port);
    }
    std::string text = "\norder";
    for (const auto& [gid, port] : by_gid) {
      text +=
          fmt::format(" {}/{}/{}/{}", port->gbps, port->mtu, port->sm_lid, port->tos.value_or(-1));
    }
    return text;
  }

  std::map<std::string_view, Holders> stacks_;
  std::map<Address, Holders> addresses_;
  // Those of interfaces and of routes.
  std::map<Cidr, Holders> subnets_;
  std::set<int> prefix_lengths_;
  // The subnets by which one host reaches an address of another.
  std::set<Cidr> joining_;
};

}  // namespace

void for_telling_pairs(std::span<const Offer> offers,
                       const std::function<void(std::size_t, std::size_t)>& visit) {
  // So many that whatever a pair that is left out would show is already told as a group.
  constexpr std::size_t kDelegates = kMostToldApart + 1;
  const Profiler profiler(offers);
  std::map<std::string, std::size_t> members;
  std::vector<std::size_t> delegates;
  for (std::size_t host = 0; host < offers.size(); ++host) {
    if (++members[profiler.profile(offers[host])] <= kDelegates) delegates.push_back(host);
  }
  auto later = delegates.begin();
  for (std::size_t a = 0; a < offers.size(); ++a) {
    if (later != delegates.end() && *later == a) {
      ++later;
      for (std::size_t b = a + 1; b < offers.size(); ++b) visit(a, b);
    } else {
      std::for_each(later, delegates.end(), [&](std::size_t b) { visit(a, b); });
    }
  }
}

}  // namespace railmpi::fabric
