#include "fabric/offer.hpp"

#include <algorithm>
#include <tuple>

namespace railmpi::fabric {
namespace {

struct Reason {
  Cause cause;
  std::string_view text;
};

Reason why_inaccessible(Obstacle obstacle) {
  switch (obstacle) {
    case Obstacle::kNoKernelModule:
      return {Cause::kNoKernelModule, "cannot be opened, as the kernel offers it to no program"};
    case Obstacle::kNoDeviceNode:
      return {Cause::kNoDeviceNode, "has no device node in /dev/infiniband"};
    case Obstacle::kNoPermission:
      return {Cause::kNoPermission, "has a device node that this process may not open"};
    case Obstacle::kNoProvider:
      return {Cause::kNoProvider, "has no libibverbs provider that opens it"};
    case Obstacle::kNotIbOrRoce: return {Cause::kNotIbOrRoce, "is neither InfiniBand nor RoCE"};
    case Obstacle::kUnknown: break;
  }
  return {Cause::kCannotOpen, "cannot be opened"};
}

std::optional<Reason> why_unusable(const Port& port, bool has_usable_gid) {
  const bool infiniband = port.link == LinkLayer::kInfiniband;
  if (port.state == PortState::kDown || (port.state == PortState::kInit && !infiniband)) {
    return Reason{Cause::kPortDown, "is down"};
  }
  if (!port.accessible) return why_inaccessible(port.obstacle);
  if (port.state == PortState::kInit || (infiniband && !has_usable_gid)) {
    return Reason{Cause::kNoSubnetManager, "has a link, but no subnet manager has set it up"};
  }
  if (!has_usable_gid) {
    return Reason{Cause::kNoAddress, "has no GID whose address is on an interface that is up"};
  }
  return std::nullopt;
}

// A VLAN has its parent's link-local address, so the row's own interface comes first.
const Attachment* find_attachment(const Gid& gid, const std::vector<Attachment>& attachments) {
  const auto order = [&](const Attachment& each) {
    return std::tuple(each.interface->name != gid.interface, std::string_view(each.interface->name),
                      each.cidr);
  };
  const Attachment* best = nullptr;
  for (const Attachment& each : attachments) {
    if (each.cidr.address != gid.address) continue;
    if (best == nullptr || order(each) < order(*best)) best = &each;
  }
  return best;
}

std::vector<UsableGid> usable_gids(const Port& port, const std::vector<Attachment>& attachments) {
  const bool infiniband = port.link == LinkLayer::kInfiniband;
  std::vector<UsableGid> gids;
  for (const Gid& gid : port.gids) {
    if (gid.address.is_unspecified() || infiniband != (gid.type == GidType::kIb)) continue;
    if (infiniband) {
      gids.push_back({&gid, {}});
    } else if (const Attachment* attachment = find_attachment(gid, attachments)) {
      gids.push_back({&gid, *attachment});
    }
  }
  std::ranges::sort(gids, {}, [](const UsableGid& gid) { return gid.row->index; });
  return gids;
}

void withdraw_for_memlock(Offer& offer, std::uint64_t limit) {
  const std::string& host = offer.host->host;
  const Problem problem{
      Cause::kMemlockLow, host,
      fmt::format("{} lets a process lock only {} KiB of memory, and RDMA needs at least {} KiB",
                  host, limit / kKiB, kLeastMemlock / kKiB)};
  for (const UsablePort& usable : offer.ports)
    offer.skipped.push_back({usable.port->link, problem});
  offer.ports.clear();
}

}  // namespace

Offer make_offer(const Inventory& host) {
  std::vector<const Port*> ports;
  ports.reserve(host.ports.size());
  for (const Port& port : host.ports) ports.push_back(&port);
  std::ranges::sort(ports, {},
                    [](const Port* port) { return std::tie(port->device, port->number); });

  const std::vector<Attachment> attachments = attachments_of(host);
  Offer offer{&host, {}, {}};
  for (const Port* port : ports) {
    std::vector<UsableGid> gids = usable_gids(*port, attachments);
    if (const auto reason = why_unusable(*port, !gids.empty())) {
      const std::string message = fmt::format("{} {}", describe(*port, host), reason->text);
      offer.skipped.push_back({port->link, {reason->cause, host.host, message}});
    } else {
      offer.ports.push_back({port, std::move(gids)});
    }
  }
  if (host.memlock_hard && *host.memlock_hard < kLeastMemlock) {
    withdraw_for_memlock(offer, *host.memlock_hard);
  }
  return offer;
}

std::string describe(const Port& port, const Inventory& host) {
  return fmt::format("{}:{} on {}", port.device, port.number, host.host);
}

}  // namespace railmpi::fabric
