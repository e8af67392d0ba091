#include "transport/verbs/connect/cm_connector.hpp"

#include <algorithm>

namespace railmpi::transport::verbs {

CmConnector::CmConnector(Connector& outcomes, const RailContext& context, FindPort find_port)
    : outcomes_(outcomes),
      context_(context),
      find_port_(std::move(find_port)),
      channel_(context.loop) {}

std::uint16_t CmConnector::listen(fabric::LinkLayer link) {
  RailListener& listener = listeners_[link];
  if (!listener.id) {
    auto id = std::make_unique<fabric::CmId>(channel_, RDMA_PS_TCP,
                                             [this](fabric::CmEvent& event) { on_request(event); });
    listener.number = cm_listen(*id, link);
    listener.id = std::move(id);
  }
  return listener.number;
}

void CmConnector::connect(Port& port, PeerName peer, std::uint16_t cm_port, const QpPath& qp_path,
                          const fabric::RdmaRail& rail) {
  qp_path.verify();
  find_or_begin(port, peer, qp_path).want({rail, qp_path, cm_port, outcomes_.patience_with(peer)});
}

// A stranger's request is dropped, and so rejected, with no word of why.
void CmConnector::on_request(fabric::CmEvent& event) {
  const auto request = read_private_data<CmRequest>(event.private_data);
  if (!event.request || !request || request->version != kWireVersion) return;
  rdma_cm_id& id = *event.request;
  const QpPath qp_path = requested_qp_path(id, *request);
  const CmCall call{*request, context_.self, qp_path.remote.gid, qp_path.local.gid};
  if (request->proof != proof_of(call, context_.secret_for(request->from))) return;
  Port* port = find_port_(ibv_get_device_name(id.verbs->device), id.port_num);
  if (port == nullptr)
    return cm_reject(id, CmRejection::Kind::kRefused,
                     "the request came in by a port that is not open");
  find_or_begin(*port, request->from, qp_path).answer(std::move(event.request), qp_path, call);
}

void CmConnector::forget(const Port& port) {
  for (auto next = handshakes_.begin(); next != handshakes_.end();) {
    CmHandshake& handshake = (next++)->second;
    if (&handshake.port() == &port) handshake.give_up("the device has failed");
  }
  lines_.erase(&port);
}

void CmConnector::succeed(CmHandshake& handshake, RcConnection& connection) {
  const PeerName peer = handshake.peer();
  erase(handshake);
  outcomes_.hand_over(peer, connection);
}

void CmConnector::abandon(CmHandshake& handshake, std::string_view reason) {
  if (const auto& wish = handshake.wish())
    outcomes_.report_unreached(handshake.peer(), wish->rail, reason);
  erase(handshake);
}

void CmConnector::join_line(CmHandshake& handshake) {
  std::deque<CmHandshake*>& line = lines_[&handshake.port()];
  line.push_back(&handshake);
  if (line.size() <= kMostInFlight) handshake.admit();
}

void CmConnector::leave_line(CmHandshake& handshake) {
  std::deque<CmHandshake*>& line = lines_[&handshake.port()];
  const auto place = std::ranges::find(line, &handshake);
  if (place == line.end()) return;
  const bool was_admitted = std::cmp_less(place - line.begin(), kMostInFlight);
  line.erase(place);
  if (was_admitted && line.size() >= kMostInFlight) line[kMostInFlight - 1]->admit();
}

CmHandshake& CmConnector::find_or_begin(Port& port, PeerName peer, const QpPath& qp_path) {
  for (auto [entry, end] = handshakes_.equal_range(peer); entry != end; ++entry) {
    CmHandshake& handshake = entry->second;
    if (&handshake.port() == &port && handshake.qp_path().same_ends(qp_path)) return handshake;
  }
  return handshakes_
      .emplace(std::piecewise_construct, std::tuple(peer),
               std::forward_as_tuple(*this, port, peer, qp_path))
      ->second;
}

void CmConnector::erase(const CmHandshake& handshake) {
  auto entry = handshakes_.lower_bound(handshake.peer());
  while (&entry->second != &handshake) ++entry;
  handshakes_.erase(entry);
}

}  // namespace railmpi::transport::verbs
