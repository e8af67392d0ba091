#include "fabric/plan/overrides.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/interface_lists.hpp"

namespace railmpi::fabric {
namespace {

using Texts = std::vector<std::string>;

bool names_port(const DeviceChoice& choice, const Port& port) {
  return choice.name == port.device && choice.port.value_or(port.number) == port.number;
}

bool has_device(const Inventory& host, const DeviceChoice& choice) {
  return std::ranges::any_of(host.ports,
                             [&](const Port& port) { return names_port(choice, port); });
}

template <typename Item>
std::string as_typed(const std::vector<Item>& items) {
  Texts texts;
  texts.reserve(items.size());
  for (const Item& item : items) texts.push_back(item.to_string());
  return join(texts, ",");
}

// In an order that does not depend on the inventory's.
std::string alternatives(Texts texts) {
  constexpr std::size_t kMostShown = 16;
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  return some_of(texts, kMostShown);
}

std::string port_names(const Inventory& host) {
  Texts names;
  for (const Port& port : host.ports)
    names.push_back(fmt::format("{}:{}", port.device, port.number));
  return alternatives(names);
}

bool is_candidate(const Offer& offer, const Port& port) {
  return admits_device(offer.choices, port) && port.accessible && port.state == PortState::kActive;
}

std::optional<Problem> unmet_device(const Offer& offer) {
  const Inventory& host = *offer.host;
  const std::vector<DeviceChoice>& devices = offer.choices.devices;
  const auto is_there = [&](const DeviceChoice& choice) { return has_device(host, choice); };
  if (devices.empty() || std::ranges::any_of(devices, is_there)) return std::nullopt;
  return Problem{Cause::kDeviceInvalid, host.host,
                 fmt::format("--device {} names no RDMA port of {}, which has {}",
                             as_typed(devices), host.host, port_names(host))};
}

std::optional<Problem> unmet_subnet(const Offer& offer) {
  if (offer.choices.subnets.empty() || !offer.ports.empty()) return std::nullopt;
  const Inventory& host = *offer.host;
  std::vector<Cidr> own;
  for (const Attachment& each : attachments_of(host)) own.push_back(each.cidr);
  for (const Port& port : host.ports) {
    for (const Gid& gid : port.gids) {
      if (gid.type == GidType::kIb) own.push_back({gid.address, 64});
    }
  }
  Texts subnets;
  for (const Cidr& cidr : own) {
    if (admits_address(offer.choices, cidr.address)) return std::nullopt;
    if (!cidr.address.is_loopback()) subnets.push_back(cidr.subnet().to_string());
  }
  return Problem{Cause::kSubnetInvalid, host.host,
                 fmt::format("--subnet {} holds no address of {}, whose subnets are {}",
                             as_typed(offer.choices.subnets), host.host, alternatives(subnets))};
}

std::optional<Problem> unmet_pkey(const Offer& offer) {
  if (!offer.choices.pkey) return std::nullopt;
  const Inventory& host = *offer.host;
  Texts pkeys;
  for (const Port& port : host.ports) {
    if (!is_candidate(offer, port)) continue;
    if (admits_partitions(offer.choices, port)) return std::nullopt;
    for (const std::uint16_t pkey : port.pkeys) {
      if (admits_pkey({}, pkey)) pkeys.push_back(fmt::format("{:#06x}", pkey));
    }
  }
  return Problem{Cause::kPkeyInvalid, host.host,
                 fmt::format("--pkey {:#06x} names no partition of {}, whose active ports have {}",
                             *offer.choices.pkey, host.host, alternatives(pkeys))};
}

std::optional<Problem> unmet_gid_index(const Offer& offer) {
  if (!offer.choices.gid_index || !offer.ports.empty()) return std::nullopt;
  const Inventory& host = *offer.host;
  Texts rows;
  for (const Port& port : host.ports) {
    if (!is_candidate(offer, port) || !admits_partitions(offer.choices, port)) continue;
    for (const UsableGid& gid : usable_gids(port, host)) {
      if (!admits_gid(offer.choices, host, port, *gid.row)) continue;
      rows.push_back(fmt::format("{} ({} {})", gid.row->index, technology_of(gid.row->type),
                                 gid.row->address.to_string()));
    }
  }
  return Problem{Cause::kGidIndexInvalid, host.host,
                 fmt::format("--gid-index {} names no usable GID of {}, which has {}",
                             *offer.choices.gid_index, host.host, alternatives(rows))};
}

}  // namespace

bool admits_device(const PathChoices& choices, const Port& port) {
  const auto names_it = [&](const DeviceChoice& choice) { return names_port(choice, port); };
  return choices.devices.empty() || std::ranges::any_of(choices.devices, names_it);
}

bool admits_address(const PathChoices& choices, const Address& address) {
  const auto holds_it = [&](const Cidr& subnet) { return subnet.contains(address); };
  return choices.subnets.empty() || std::ranges::any_of(choices.subnets, holds_it);
}

bool admits_for_tcp(const PathChoices& choices, std::string_view interface,
                    const Address& address) {
  return list_admits(choices.tcp_interfaces, interface, address);
}

std::string blame_tcp_interfaces(const Offer& offer) {
  if (offer.choices.tcp_interfaces.empty()) return "";
  Texts names;
  for (const Attachment& each : attachments_of(*offer.host)) names.push_back(each.interface->name);
  return fmt::format(" under --tcp-interface {} ({} has {})",
                     as_typed(offer.choices.tcp_interfaces), offer.host->host, alternatives(names));
}

bool admits_gid(const PathChoices& choices, const Inventory& host, const Port& port,
                const Gid& gid) {
  if (admits_address(choices, gid.address)) return true;
  if (port.link != LinkLayer::kInfiniband) return false;
  return std::ranges::any_of(attachments_of(host), [&](const Attachment& each) {
    return serves_address(port, *each.interface, each.cidr.address) &&
           admits_address(choices, each.cidr.address);
  });
}

bool admits_pkey(const PathChoices& choices, int pkey) {
  const int partition = pkey & kPartitionMask;
  return partition != 0 && (choices.pkey.value_or(pkey) & kPartitionMask) == partition;
}

bool admits_partitions(const PathChoices& choices, const Port& port) {
  return !choices.pkey ||
         std::ranges::any_of(port.pkeys, [&](int pkey) { return admits_pkey(choices, pkey); });
}

std::optional<Problem> unmet_override(const Offer& offer, bool rdma_allowed) {
  if (!rdma_allowed) return unmet_subnet(offer);
  for (const auto unmet : {unmet_device, unmet_subnet, unmet_pkey, unmet_gid_index}) {
    if (std::optional<Problem> problem = unmet(offer)) return problem;
  }
  return std::nullopt;
}

std::vector<Problem> unknown_devices(const Offer& a, const Offer& b) {
  std::vector<Problem> problems;
  for (const Offer* offer : {&a, &b}) {
    for (const DeviceChoice& choice : offer->choices.devices) {
      if (has_device(*a.host, choice) || has_device(*b.host, choice)) continue;
      const Inventory& host = *offer->host;
      problems.push_back({Cause::kDeviceInvalid, host.host,
                          fmt::format("{} in --device names no RDMA port of {}, which has {}",
                                      choice.to_string(), host.host, port_names(host))});
    }
  }
  return problems;
}

}  // namespace railmpi::fabric
