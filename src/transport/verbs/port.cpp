#include "transport/verbs/port.hpp"

#include <algorithm>

namespace railmpi::transport::verbs {

Port::Port(Device& device, const fabric::Port& description, MutableBytes frame_arena)
    : device_(device),
      description_(description),
      frame_arena_(frame_arena),
      padding_(device),
      resolver_(device, description.number) {
  check(ibv_query_port(&device.context(), description.number, &attributes_), "query the port");
  gids_ = fabric::read_gids(device.context(), description);
}

void Port::open_mailbox(Handler on_message) {
  mailbox_ = std::make_unique<Mailbox>(device_, description_, padding_,
                                       [this, on_message = std::move(on_message)](
                                           const Message& message) { on_message(*this, message); });
}

DataPath& Port::open_data_path() {
  if (!data_path_) {
    data_path_ = std::make_unique<DataPath>(device_, description_.number, attributes_.max_msg_sz,
                                            frame_arena_);
  }
  return *data_path_;
}

// An address may be on several interfaces, as a link-local one is on each VLAN.
const fabric::Gid* Port::find_gid(const QpPath& qp_path) const {
  const int planned_index = qp_path.local.planned_gid_index;
  const auto planned = std::ranges::find(description_.gids, planned_index, &fabric::Gid::index);
  const fabric::Gid* found = nullptr;
  for (const fabric::Gid& gid : gids_) {
    if (gid.address != qp_path.local.gid || gid.type != qp_path.gid_type) continue;
    if (gid.index == planned_index) return &gid;
    const bool same_interface =
        planned != description_.gids.end() && planned->interface_index == gid.interface_index;
    if (found == nullptr || same_interface) found = &gid;
  }
  return found;
}

std::optional<fabric::Problem> Port::problem_with(const QpPath& qp_path) const {
  const auto problem = [&](fabric::Cause cause, std::string_view what) {
    return fabric::Problem{cause, "",
                           fmt::format("{}:{} {}", device_.name(), description_.number, what)};
  };
  if (!failure_.empty()) return fabric::Problem{fabric::Cause::kDeviceRemoved, "", failure_};
  if (attributes_.state == IBV_PORT_INIT || attributes_.state == IBV_PORT_ARMED) {
    return problem(fabric::Cause::kNoSubnetManager, "waits for a subnet manager");
  }
  if (attributes_.state < IBV_PORT_ACTIVE) return problem(fabric::Cause::kPortDown, "is down");
  if (find_gid(qp_path) == nullptr) {
    return problem(fabric::Cause::kNoAddress,
                   "does not have the address " + qp_path.local.gid.to_string());
  }
  return std::nullopt;
}

QpPath Port::locate(QpPath qp_path) const {
  if (const auto problem = problem_with(qp_path)) fail("{}", problem->message);
  qp_path.local.gid_index = find_gid(qp_path)->index;
  if (qp_path.gid_type == fabric::GidType::kIb) qp_path.local.lid = attributes_.lid;
  return qp_path;
}

void Port::refresh() {
  if (ibv_query_port(&device_.context(), description_.number, &attributes_) != 0) return;
  gids_ = fabric::read_gids(device_.context(), description_);
  if (!data_path_) return;
  data_path_->break_off_where([this](const RcConnection& connection) -> std::string {
    if (const auto problem = problem_with(connection.qp_path())) return problem->message;
    return locate(connection.qp_path()) == connection.qp_path() ? ""
                                                                : "the port's address has moved";
  });
}

void Port::on_fault(const Fault& fault) {
  if (fault.qp == nullptr) failure_ = fault.description;
  if (!data_path_) return;
  data_path_->break_off_where([&](const RcConnection& connection) {
    return fault.qp == nullptr || fault.qp == connection.qp() ? fault.description : "";
  });
}

}  // namespace railmpi::transport::verbs
