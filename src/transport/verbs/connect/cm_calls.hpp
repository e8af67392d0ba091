// A path in RDMA CM's terms, and back. The queue pair stays ours, so that the planned GID, MTU and
// class hold at both ends whatever RDMA CM would have chosen. Each of these throws on failure.
#pragma once

#include "fabric/cm/channel.hpp"
#include "transport/verbs/connect/cm_message.hpp"
#include "transport/verbs/port.hpp"

namespace railmpi::transport::verbs {

// On every port with that link layer. Returns the number to connect to.
std::uint16_t cm_listen(fabric::CmId& id, fabric::LinkLayer link);

void cm_resolve_address(fabric::CmId& id, const Port& port, const QpPath& qp_path,
                        std::uint16_t cm_port, Duration patience);
// Gives RDMA CM's own packets the path's class. No ToS could give them every service level.
void cm_install_path(fabric::CmId& id, const Port& port, const QpPath& qp_path);

// These two return what they have sent.
CmCall cm_request(fabric::CmId& id, const RailContext& context, PeerName peer,
                  const RcConnection& connection);
CmAcceptance cm_accept(fabric::CmId& id, const RailContext& context, const CmCall& call,
                       const RcConnection& connection);
void cm_establish(fabric::CmId& id);
// This one never throws: a rejection that is lost costs the peer only time.
void cm_reject(rdma_cm_id& id, CmRejection::Kind kind, std::string_view reason = {});

// As the addressee sees it.
QpPath requested_qp_path(const rdma_cm_id& id, const CmRequest& request);

}  // namespace railmpi::transport::verbs
