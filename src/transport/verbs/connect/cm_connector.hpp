// A rank's handshakes through RDMA CM: listens for requests, and limits how many it has under way.
#pragma once

#include "transport/verbs/connect/cm_handshake.hpp"
#include "transport/verbs/connect/connector.hpp"

namespace railmpi::transport::verbs {

class CmConnector : NonCopyable {
 public:
  // For each port. Every request of a host passes through one queue pair in the kernel.
  static constexpr std::size_t kMostInFlight = 16;

  using FindPort = std::function<Port*(std::string_view device, int number)>;

  // `outcomes` tells the engine. Throws if this host has no RDMA CM.
  CmConnector(Connector& outcomes, const RailContext& context, FindPort find_port);

  // The number at which requests for such ports are taken. Throws if they cannot be.
  std::uint16_t listen(fabric::LinkLayer link);
  void connect(Port& port, PeerName peer, std::uint16_t cm_port, const QpPath& qp_path,
               const fabric::RdmaRail& rail);
  // Before a port is closed.
  void forget(const Port& port);

  // For the handshakes. The first two destroy theirs.
  void succeed(CmHandshake& handshake, RcConnection& connection);
  void abandon(CmHandshake& handshake, std::string_view reason);
  void join_line(CmHandshake& handshake);
  void leave_line(CmHandshake& handshake);
  const RailContext& context() const { return context_; }
  fabric::CmChannel& channel() { return channel_; }
  std::uint32_t draw() { return outcomes_.draw(); }

 private:
  struct RailListener {
    std::unique_ptr<fabric::CmId> id;
    std::uint16_t number = 0;
  };

  CmHandshake& find_or_begin(Port& port, PeerName peer, const QpPath& qp_path);
  void erase(const CmHandshake& handshake);
  void on_request(fabric::CmEvent& event);

  Connector& outcomes_;
  RailContext context_;
  FindPort find_port_;
  fabric::CmChannel channel_;
  std::map<fabric::LinkLayer, RailListener> listeners_;
  std::multimap<PeerName, CmHandshake> handshakes_;
  // Those that ask, in their order. The first kMostInFlight have been admitted.
  std::map<const Port*, std::deque<CmHandshake*>> lines_;
};

}  // namespace railmpi::transport::verbs
