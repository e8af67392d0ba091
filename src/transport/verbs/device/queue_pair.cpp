#include "transport/verbs/device/queue_pair.hpp"

#include <algorithm>
#include <bit>

#include "fabric/rdma_core/library.hpp"

namespace railmpi::transport::verbs {
namespace {

// A receiver without a free buffer is slow, not dead, so it is asked again for ever.
constexpr std::uint8_t kNotReadyRetries = 7;

// What the queues lock, from what the provider has granted. Each rounds a request up to cache lines
// and the queue up to a power of two.
std::size_t locked_size(const ibv_qp_cap& granted, ibv_qp_type type) {
  const std::size_t headers = type == IBV_QPT_UD ? 64 : 32;
  const std::size_t data = std::max<std::size_t>(granted.max_inline_data + 4, 2 * sizeof(ibv_sge));
  const std::size_t sends = granted.max_send_wr * round_up(headers + data, kCacheLine);
  return std::bit_ceil(sends) + std::bit_ceil(granted.max_recv_wr * 2 * kCacheLine) + page_size();
}

// errno is ours only once the call has ended.
ibv_qp* create_extended(ibv_context& context, ibv_qp_init_attr_ex& wish) {
  const auto call = fabric::rdma_core::provider_call();
  return ibv_create_qp_ex(&context, &wish);
}

// Unless it is told the operations, mlx5 makes room in every request to bind a memory window, which
// doubles the queue. Providers that cannot be told refuse in various ways.
ibv_qp* create_in(ibv_context& context, ibv_qp_init_attr_ex& wish, bool names_operations) {
  if (names_operations) {
    ibv_qp_init_attr_ex named = wish;
    named.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    named.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
                           IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
    errno = EOPNOTSUPP;
    ibv_qp* qp = create_extended(context, named);
    if (qp != nullptr) wish.cap = named.cap;
    if (qp != nullptr || errno == ENOMEM) return qp;
  }
  return ibv_create_qp_ex(&context, &wish);
}

OwnedQp create(const QpHome& home, ibv_qp_type type, ibv_qp_cap& capacity) {
  Device& device = home.device;
  const bool names_operations =
      type == IBV_QPT_RC && device.tunables().rdma_extended_verbs != Tunables::kOff;
  ibv_qp_init_attr_ex wish{};
  wish.send_cq = wish.recv_cq = home.completions.get();
  wish.qp_type = type;
  wish.comp_mask = IBV_QP_INIT_ATTR_PD;
  wish.pd = &device.queue_domain();
  auto qp = device.registry().make_locked<OwnedQp>(locked_size(capacity, type), [&] {
    wish.cap = capacity;
    home.receives.describe(wish);
    return create_in(device.context(), wish, names_operations);
  });
  if (!qp) return qp;
  capacity = wish.cap;
  device.registry().rebook(qp, locked_size(capacity, type));
  return qp;
}

// No query tells how much a device sends inline: it refuses a queue pair that asks too much.
OwnedQp create_with_most_inline(const QpHome& home, ibv_qp_type type, ibv_qp_cap& capacity) {
  OwnedQp qp(create(home, type, capacity));
  while (!qp && errno == EINVAL && capacity.max_inline_data > 0) {
    capacity.max_inline_data = (capacity.max_inline_data - 1) / 16 * 16;
    qp = create(home, type, capacity);
  }
  return qp;
}

int send_inline_by_parts(ibv_qp* handle, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  auto* qp = reinterpret_cast<ibv_qp_ex*>(handle);
  ibv_wr_start(qp);
  qp->wr_id = request->wr_id;
  qp->wr_flags = request->send_flags;
  ibv_wr_send(qp);
  ibv_wr_set_inline_data(qp, reinterpret_cast<void*>(request->sg_list->addr),
                         request->sg_list->length);
  return ibv_wr_complete(qp);
}

void move_to(ibv_qp& qp, ibv_qp_state state, ibv_qp_attr attributes, int mask,
             std::string_view action) {
  attributes.qp_state = state;
  check(ibv_modify_qp(&qp, &attributes, mask | IBV_QP_STATE), action);
}

}  // namespace

OwnedQp make_datagram_qp(const QpHome& home, int pkey_index, std::uint32_t send_depth,
                         std::uint32_t queue_key, std::uint32_t* inline_size) {
  ibv_qp_cap capacity{send_depth, 0, 2, 0, inline_size != nullptr ? *inline_size : 0};
  OwnedQp qp(
      created(create_with_most_inline(home, IBV_QPT_UD, capacity), "create a datagram queue pair"));
  if (inline_size != nullptr) *inline_size = capacity.max_inline_data;
  start_datagram_qp(*qp, home.port, pkey_index, queue_key);
  home.receives.supply(*qp, home.completions);
  return qp;
}

void start_datagram_qp(ibv_qp& qp, int port, int pkey_index, std::uint32_t queue_key) {
  ibv_qp_attr attributes{};
  attributes.pkey_index = pkey_index;
  attributes.port_num = port;
  attributes.qkey = queue_key;
  constexpr std::string_view kAction = "start a datagram queue pair";
  if (qp.state != IBV_QPS_RESET) move_to(qp, IBV_QPS_RESET, {}, 0, kAction);
  move_to(qp, IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, kAction);
  ReceiveQueue::resupply(qp);
  move_to(qp, IBV_QPS_RTR, {}, 0, kAction);
  move_to(qp, IBV_QPS_RTS, {}, IBV_QP_SQ_PSN, kAction);
}

OwnedQp make_reliable_qp(const QpHome& home, int pkey_index, std::uint32_t send_depth,
                         std::uint32_t& inline_size) {
  ibv_qp_cap capacity{send_depth, 0, 1, 0, inline_size};
  OwnedQp qp(created(create_with_most_inline(home, IBV_QPT_RC, capacity), "create a queue pair"));
  inline_size = capacity.max_inline_data;

  ibv_qp_attr attributes{};
  attributes.pkey_index = pkey_index;
  attributes.port_num = home.port;
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
  move_to(*qp, IBV_QPS_INIT, attributes, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
          "initialise a queue pair");
  home.receives.supply(*qp, home.completions);
  return qp;
}

PostCall inline_send_call(const Device& device, ibv_qp& qp) {
  const bool by_parts = device.prefers_extended_calls() && ibv_qp_to_qp_ex(&qp) != nullptr;
  return by_parts ? send_inline_by_parts : qp.context->ops.post_send;
}

void connect_qp(ibv_qp& qp, const QpHome& home, const QpPath& qp_path, const QpAddress& local,
                const QpAddress& remote) {
  ibv_qp_attr receiving{};
  receiving.ah_attr = qp_path.address_vector(home.port);
  receiving.path_mtu = qp_path.path_mtu();
  receiving.dest_qp_num = remote.number;
  receiving.rq_psn = remote.first_psn;
  receiving.max_dest_rd_atomic = local.read_depth;
  receiving.min_rnr_timer = home.device.tunables().rdma_rnr_timer;
  move_to(qp, IBV_QPS_RTR, receiving,
          IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
              IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
          "point a queue pair at its peer");

  ibv_qp_attr sending{};
  sending.sq_psn = local.first_psn;
  sending.timeout = home.device.tunables().rdma_ack_timeout;
  sending.retry_cnt = home.device.tunables().rdma_retries;
  sending.rnr_retry = kNotReadyRetries;
  sending.max_rd_atomic =
      std::min<std::uint32_t>(remote.read_depth, home.device.limits().max_qp_init_rd_atom);
  move_to(qp, IBV_QPS_RTS, sending,
          IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
              IBV_QP_MAX_QP_RD_ATOMIC,
          "make a queue pair ready to send");
}

std::optional<fabric::ServiceClass> query_class(ibv_qp& qp, const Device& device,
                                                const QpPath& asked) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  if (ibv_query_qp(&qp, &attributes, IBV_QP_AV, &unused) != 0) return std::nullopt;
  const ibv_ah_attr& vector = attributes.ah_attr;
  const bool tells_level = asked.gid_type == fabric::GidType::kIb || device.tells_ethernet_level();
  return fabric::ServiceClass{tells_level ? vector.sl : asked.sl,
                              vector.is_global != 0 ? vector.grh.traffic_class : 0};
}

void halt_qp(ibv_qp& qp) {
  // This fails only with the device, which has then stopped too.
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_ERR;
  ibv_modify_qp(&qp, &attributes, IBV_QP_STATE);
}

}  // namespace railmpi::transport::verbs
