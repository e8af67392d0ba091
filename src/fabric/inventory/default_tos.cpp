// Resolves a route from the port to itself, and reads its traffic class. This speaks to the kernel
// directly: librdmacm would open each device again, and would ask ibacm, which may never answer.
#include "fabric/inventory/default_tos.hpp"

#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_cma_abi.h>
#include <unistd.h>

#include <algorithm>

#include "base/handles.hpp"
#include "fabric/cm/address.hpp"
#include "fabric/plan/offer.hpp"

namespace railmpi::fabric {
namespace {

constexpr int kPatienceMs = 1000;

template <typename Command>
bool send_command(const Fd& cm, std::uint32_t code, Command command) {
  command.cmd = code;
  command.in = sizeof command - sizeof(ucma_abi_cmd_hdr);
  return write(cm.get(), &command, sizeof command) == sizeof command;
}

template <typename Response, typename Command>
std::optional<Response> ask_kernel(const Fd& cm, std::uint32_t code, Command command) {
  Response response{};
  command.out = sizeof response;
  command.response = reinterpret_cast<std::uintptr_t>(&response);
  return send_command(cm, code, command) ? std::optional(response) : std::nullopt;
}

bool next_event_is(const Fd& cm, rdma_cm_event_type type) {
  pollfd readable{cm.get(), POLLIN, 0};
  if (poll(&readable, 1, kPatienceMs) != 1) return false;
  const auto event = ask_kernel<ucma_abi_event_resp>(cm, UCMA_CMD_GET_EVENT, ucma_abi_get_event{});
  return event && event->event == type;
}

std::optional<int> tos_at(const Gid& gid) {
  // Closing it destroys the identifier.
  const Fd cm(open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC | O_NONBLOCK));
  if (!cm) return std::nullopt;
  ucma_abi_create_id create{};
  create.uid = 1;  // an identifier without one gets no events
  create.ps = RDMA_PS_TCP;
  const auto created = ask_kernel<ucma_abi_create_id_resp>(cm, UCMA_CMD_CREATE_ID, create);
  if (!created) return std::nullopt;

  ucma_abi_resolve_ip address{};
  std::memcpy(&address.src_addr, CmAddress::ip(gid.address, gid.interface_index).get(),
              sizeof address.src_addr);
  address.dst_addr = address.src_addr;
  ucma_abi_resolve_route route{};
  ucma_abi_query query{};
  address.id = route.id = query.id = created->id;
  address.timeout_ms = route.timeout_ms = kPatienceMs;
  const bool resolved = send_command(cm, UCMA_CMD_RESOLVE_IP, address) &&
                        next_event_is(cm, RDMA_CM_EVENT_ADDR_RESOLVED) &&
                        send_command(cm, UCMA_CMD_RESOLVE_ROUTE, route) &&
                        next_event_is(cm, RDMA_CM_EVENT_ROUTE_RESOLVED);
  if (!resolved) return std::nullopt;
  const auto found = ask_kernel<ucma_abi_query_route_resp>(cm, UCMA_CMD_QUERY_ROUTE, query);
  if (!found || found->num_paths == 0) return std::nullopt;
  return found->ib_route[0].traffic_class;
}

}  // namespace

std::optional<int> ask_default_tos(const Port& port, const Inventory& host) {
  if (port.link != LinkLayer::kEthernet || port.state != PortState::kActive) return std::nullopt;
  // Another container's address would not bind. A link-local one may be on several ports.
  const std::vector<UsableGid> gids = usable_gids(port, host);
  const auto best = std::ranges::min_element(
      gids, {}, [](const UsableGid& gid) { return gid.row->address.is_link_local(); });
  return best == gids.end() ? std::nullopt : tos_at(*best->row);
}

}  // namespace railmpi::fabric
