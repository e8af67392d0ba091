#include "fabric/subnet/inquirer.hpp"

#include <infiniband/umad.h>

#include <cerrno>

namespace railmpi::fabric {
namespace {

// PortInfo numbers widths by age: 1x, 4x, 8x, 12x, 2x.
unsigned ordered_widths(unsigned bits) {
  return (bits & 0x1) | (bits >> 3 & 0x2) | (bits << 1 & 0x1c);
}

// Where PortInfo keeps the active, the supported or the enabled rates.
struct RateFields {
  MAD_FIELDS width;
  MAD_FIELDS speed;
  MAD_FIELDS extended_speed;
  MAD_FIELDS vendor_speed;
  // XDR's bit in kXdrByte, which older versions of libibmad do not know.
  int xdr_bit;
};

constexpr std::size_t kXdrByte = 56;
constexpr RateFields kActiveRate{IB_PORT_LINK_WIDTH_ACTIVE_F, IB_PORT_LINK_SPEED_ACTIVE_F,
                                 IB_PORT_LINK_SPEED_EXT_ACTIVE_F,
                                 IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F, 5};
constexpr RateFields kSupportedRates{IB_PORT_LINK_WIDTH_SUPPORTED_F, IB_PORT_LINK_SPEED_SUPPORTED_F,
                                     IB_PORT_LINK_SPEED_EXT_SUPPORTED_F,
                                     IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F, 3};
constexpr RateFields kEnabledRates{IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_SPEED_ENABLED_F,
                                   IB_PORT_LINK_SPEED_EXT_ENABLED_F,
                                   IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F, 0};

constexpr unsigned kIsManager = 0x2;
constexpr unsigned kHasExtendedSpeeds = 0x4000;
constexpr unsigned kHasSecondMask = 0x8000;
constexpr unsigned kHasXdrInSecondMask = 0x800;

LinkRate rates_in(const RateFields& fields, const Attribute& info, const Attribute& owner,
                  const Attribute& vendor) {
  const unsigned abilities = owner.get(IB_PORT_CAPMASK_F);
  unsigned speeds = (info.get(fields.speed) & 0x7) | (vendor.get(fields.vendor_speed) & 0x1) << 3;
  if ((abilities & kHasExtendedSpeeds) != 0) speeds |= (info.get(fields.extended_speed) & 0xf) << 4;
  if ((abilities & kHasSecondMask) != 0 &&
      (owner.get(IB_PORT_CAPMASK2_F) & kHasXdrInSecondMask) != 0) {
    speeds |= (info.data()[kXdrByte] >> fields.xdr_bit & 0x1U) << 8;
  }
  return {ordered_widths(info.get(fields.width)), speeds};
}

LinkState state_in(const Attribute& info) {
  constexpr unsigned kConfiguring = 4;
  constexpr unsigned kRecovering = 6;
  const unsigned physical = info.get(IB_PORT_PHYS_STATE_F);
  if (physical == kConfiguring || physical == kRecovering) return LinkState::kTraining;
  switch (info.get(IB_PORT_STATE_F)) {
    case 2: return LinkState::kInit;
    case 3: return LinkState::kArmed;
    case 4:
    case 5: return LinkState::kActive;
    default: return LinkState::kDown;
  }
}

// libibmad does not say which of its steps failed.
void require_management_device(const LocalPort& port) {
  const int device = umad_open_port(port.device.c_str(), port.number);
  if (device >= 0) {
    umad_close_port(device);
  } else if (errno == EACCES || errno == EPERM) {
    throw OutOfReach(Cause::kNoManagementPermission,
                     fmt::format("this user may not send management packets on {}", port.name()));
  } else {
    throw OutOfReach(Cause::kNoManagementDevice,
                     fmt::format("{} has no device for management packets", port.name()));
  }
}

}  // namespace

Attribute::Attribute(const std::uint8_t* bytes) { std::memcpy(data(), bytes, bytes_.size()); }

std::string Attribute::text() const {
  const std::string_view all = bytes_text(bytes_of(bytes_));
  return std::string(all.substr(0, all.find('\0')));
}

Node node_from(const Attribute& node_info) {
  Node node;
  if (node_info.get(IB_NODE_TYPE_F) == IB_NODE_SWITCH) node.kind = NodeKind::kSwitch;
  if (node_info.get(IB_NODE_TYPE_F) == IB_NODE_ROUTER) node.kind = NodeKind::kRouter;
  node.guid = node_info.get_wide(IB_NODE_GUID_F);
  node.port_count = static_cast<int>(node_info.get(IB_NODE_NPORTS_F));
  return node;
}

NodePort port_from(std::uint64_t guid, const Attribute& port_info, const Attribute& owner_info,
                   const Attribute& vendor_info) {
  const LinkRate active = rates_in(kActiveRate, port_info, owner_info, vendor_info);
  return {.guid = guid,
          .lid = static_cast<std::uint16_t>(owner_info.get(IB_PORT_LID_F)),
          .lmc = static_cast<int>(owner_info.get(IB_PORT_LMC_F)),
          .state = state_in(port_info),
          .active = {std::bit_floor(active.width), std::bit_floor(active.speed)},
          .supported = rates_in(kSupportedRates, port_info, owner_info, vendor_info),
          .enabled = rates_in(kEnabledRates, port_info, owner_info, vendor_info),
          .runs_manager = (owner_info.get(IB_PORT_CAPMASK_F) & kIsManager) != 0,
          .errors = {}};
}

std::optional<DirectedRoute> extended(DirectedRoute route, int port) {
  if (route.drpath.cnt + 1 >= IB_SUBNET_PATH_HOPS_MAX) return std::nullopt;
  route.drpath.p[++route.drpath.cnt] = port;
  return route;
}

Inquirer::Inquirer(const LocalPort& port) {
  require_management_device(port);
  std::string device = port.device;
  std::array<int, 3> classes{IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_PERFORMANCE_CLASS};
  port_.reset(mad_rpc_open_port(device.data(), port.number, classes.data(), classes.size()));
  if (port_) {
    mad_rpc_set_timeout(port_.get(), kQuestionTimeoutMs);
    mad_rpc_set_retries(port_.get(), kQuestionTries);
  }
  // Some virtual functions have no queue pair 0, and others drop what is sent on it.
  if (!port_ || !ask({}, IB_ATTR_NODE_INFO)) {
    throw OutOfReach(
        Cause::kVirtualFunction,
        fmt::format("{} takes no subnet management packets, as is normal for a virtual function",
                    port.name()));
  }
}

std::optional<Attribute> Inquirer::ask(DirectedRoute route, unsigned attribute, int port) const {
  Attribute answer;
  if (smp_query_via(answer.data(), &route, attribute, port, 0, port_.get()) == nullptr) return {};
  return answer;
}

std::optional<ErrorCounts> Inquirer::read_errors(std::uint16_t lid, int port) const {
  constexpr std::array<MAD_FIELDS, kErrorCounters.size()> kFields{
      IB_PC_ERR_SYM_F,        IB_PC_LINK_RECOVERS_F, IB_PC_ERR_RCV_F,     IB_PC_ERR_LOCALINTEG_F,
      IB_PC_ERR_EXCESS_OVR_F, IB_PC_LINK_DOWNED_F,   IB_PC_XMT_DISCARDS_F};
  ib_portid_t address{};
  address.lid = lid;
  std::array<std::uint8_t, IB_MAD_SIZE> answer{};
  if (pma_query_via(answer.data(), &address, port, 0, IB_GSI_PORT_COUNTERS, port_.get()) ==
      nullptr) {
    return std::nullopt;
  }
  ErrorCounts counts;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    counts[i] = mad_get_field(answer.data(), 0, kFields[i]);
  }
  return counts;
}

}  // namespace railmpi::fabric
