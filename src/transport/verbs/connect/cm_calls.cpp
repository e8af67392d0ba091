#include "transport/verbs/connect/cm_calls.hpp"

#include <endian.h>

#include <algorithm>

#include "fabric/cm/address.hpp"

namespace railmpi::transport::verbs {
namespace {

using fabric::CmAddress;

constexpr int kCmBacklog = 1024;

int in_milliseconds(Duration time) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(time).count());
}

std::uint16_t pkey_of(const Port& port, const QpPath& qp_path) {
  return port.description().pkeys.at(qp_path.local.pkey_index);
}

fabric::Address address_in(const ibv_gid& gid) {
  return {std::bit_cast<decltype(fabric::Address::bytes)>(gid)};
}

template <typename Contents>
rdma_conn_param parameters_for(const Contents& contents, const RcConnection& connection) {
  rdma_conn_param parameters{};
  parameters.private_data = &contents;
  parameters.private_data_len = sizeof contents;
  parameters.srq = 1;
  parameters.qp_num = connection.local().number;
  return parameters;
}

}  // namespace

std::uint16_t cm_listen(fabric::CmId& id, fabric::LinkLayer link) {
  const bool infiniband = link == fabric::LinkLayer::kInfiniband;
  // So that IPv6's wildcard takes IPv4 too.
  if (!infiniband) id.set_option(RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, 0);
  CmAddress any = infiniband ? CmAddress::infiniband({}, UINT16_MAX) : CmAddress::ip({}, 0);
  check(rdma_bind_addr(id.get(), any.get()), "bind an RDMA CM listener");
  check(rdma_listen(id.get(), kCmBacklog), "listen with RDMA CM");
  return be16toh(rdma_get_src_port(id.get()));
}

void cm_resolve_address(fabric::CmId& id, const Port& port, const QpPath& qp_path,
                        std::uint16_t cm_port, Duration patience) {
  const auto address_of_end = [&](const QpPathEnd& end, std::uint16_t number) {
    return qp_path.gid_type == fabric::GidType::kIb
               ? CmAddress::infiniband(end.gid, pkey_of(port, qp_path), number)
               : CmAddress::ip(end.gid, port.interface_index(qp_path), number);
  };
  check(rdma_resolve_addr(id.get(), address_of_end(qp_path.local, 0).get(),
                          address_of_end(qp_path.remote, cm_port).get(), in_milliseconds(patience)),
        "resolve the peer's address");
}

void cm_install_path(fabric::CmId& id, const Port& port, const QpPath& qp_path) {
  constexpr std::uint8_t kExactly = 2 << 6;
  constexpr std::uint8_t kOneReversiblePath = 0x81;
  constexpr std::uint8_t kLifetime = 16;  // 4.096 us * 2^16
  const ibv_ah_attr vector = qp_path.address_vector(port.description().number);
  ibv_path_data record{};
  record.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
  ibv_path_record& path = record.path;
  path.sgid = std::bit_cast<ibv_gid>(qp_path.local.gid.bytes);
  path.dgid = std::bit_cast<ibv_gid>(qp_path.remote.gid.bytes);
  path.slid = htobe16(qp_path.local.lid);
  path.dlid = htobe16(qp_path.remote.lid);
  path.flowlabel_hoplimit = htobe32(vector.grh.flow_label << 8 | vector.grh.hop_limit);
  path.tclass = qp_path.traffic_class;
  path.reversible_numpath = kOneReversiblePath;
  path.pkey = htobe16(pkey_of(port, qp_path));
  path.qosclass_sl = htobe16(qp_path.sl);
  path.mtu = kExactly | static_cast<std::uint8_t>(qp_path.path_mtu());
  path.rate = kExactly | static_cast<std::uint8_t>(IBV_RATE_MAX);
  path.packetlifetime = kExactly | kLifetime;
  id.set_option(RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, record);
}

CmCall cm_request(fabric::CmId& id, const RailContext& context, PeerName peer,
                  const RcConnection& connection) {
  const QpPath& qp_path = connection.qp_path();
  const CmRequest request{
      .nonce = std::bit_cast<decltype(CmRequest::nonce)>(random_number()),
      .from = context.self,
      .sender = connection.local(),
      .flow_label = qp_path.flow_label,
      .addressee_pkey_index = qp_path.remote.pkey_index,
      .addressee_gid_index = static_cast<std::uint8_t>(qp_path.remote.planned_gid_index),
      .sender_gid_index = static_cast<std::uint8_t>(qp_path.local.planned_gid_index),
      .sender_lid = qp_path.local.lid,
      .mtu = static_cast<std::uint16_t>(qp_path.mtu),
      .gid_type = qp_path.gid_type,
      .needs_grh = qp_path.needs_grh,
      .sl = qp_path.sl,
      .traffic_class = qp_path.traffic_class};
  CmCall call{request, peer, qp_path.local.gid, qp_path.remote.gid};
  call.request.proof = proof_of(call, context.secret_for(peer));
  rdma_conn_param parameters = parameters_for(call.request, connection);
  check(rdma_connect(id.get(), &parameters), "send a connection request");
  return call;
}

QpPath requested_qp_path(const rdma_cm_id& id, const CmRequest& request) {
  const rdma_ib_addr& gids = id.route.addr.addr.ibaddr;
  return {.local = {address_in(gids.sgid), 0, request.addressee_pkey_index,
                    request.addressee_gid_index},
          .remote = {address_in(gids.dgid), request.sender_lid, 0, request.sender_gid_index},
          .gid_type = request.gid_type,
          .needs_grh = request.needs_grh,
          .sl = request.sl,
          .traffic_class = request.traffic_class,
          .mtu = request.mtu,
          .flow_label = request.flow_label};
}

CmAcceptance cm_accept(fabric::CmId& id, const RailContext& context, const CmCall& call,
                       const RcConnection& connection) {
  CmAcceptance acceptance{connection.local(), Nonce::fresh()};
  acceptance.proof = proof_of(acceptance, call, context.secret_for(call.request.from));
  rdma_conn_param parameters = parameters_for(acceptance, connection);
  check(rdma_accept(id.get(), &parameters), "accept a connection request");
  return acceptance;
}

void cm_establish(fabric::CmId& id) { check(rdma_establish(id.get()), "confirm a connection"); }

void cm_reject(rdma_cm_id& id, CmRejection::Kind kind, std::string_view reason) {
  CmRejection rejection{kind, {}};
  reason.copy(rejection.reason.data(), rejection.reason.size());
  rdma_reject(&id, &rejection, sizeof rejection);
}

}  // namespace railmpi::transport::verbs
