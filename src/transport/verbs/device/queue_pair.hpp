// Creates queue pairs and takes them through their states.
#pragma once

#include "transport/verbs/device/qp_path.hpp"
#include "transport/verbs/device/receive_queue.hpp"

namespace railmpi::transport::verbs {

// Keeps out most datagrams that are not ours. Values with the top bit set take a privilege.
inline constexpr std::uint32_t kQueueKey = 0x5261696c;

// What one end must know of the other's reliable queue pair.
struct QpAddress {
  std::uint32_t number = 0;
  std::uint32_t first_psn = 0;
  // How many reads it serves at once.
  std::uint32_t read_depth = 0;

  bool operator==(const QpAddress&) const = default;
};

// Where a queue pair lives.
struct QpHome {
  Device& device;
  int port;
  CompletionQueue& completions;
  ReceiveQueue& receives;
};

// Ready to send and receive. `inline_size`, if it is given, is as for make_reliable_qp().
OwnedQp make_datagram_qp(const QpHome& home, int pkey_index, std::uint32_t send_depth,
                         std::uint32_t queue_key = kQueueKey, std::uint32_t* inline_size = nullptr);
// Makes it so again after a failure. It keeps its number, and must have no send outstanding.
void start_datagram_qp(ibv_qp& qp, int port, int pkey_index, std::uint32_t queue_key = kQueueKey);

// Waits for connect_qp(). `inline_size` is the size to ask for, and becomes what was granted.
OwnedQp make_reliable_qp(const QpHome& home, int pkey_index, std::uint32_t send_depth,
                         std::uint32_t& inline_size);
// A call like ibv_post_send(), for a single inline send on this queue pair: the provider's fastest.
using PostCall = decltype(ibv_context_ops::post_send);
PostCall inline_send_call(const Device& device, ibv_qp& qp);
void connect_qp(ibv_qp& qp, const QpHome& home, const QpPath& qp_path, const QpAddress& local,
                const QpAddress& remote);
// As the adapter has it, which need not be as it was asked. Nothing if it will not say.
std::optional<fabric::ServiceClass> query_class(ibv_qp& qp, const Device& device,
                                                const QpPath& asked);
// From here on the adapter touches no memory for it, and flushes its requests.
void halt_qp(ibv_qp& qp);

}  // namespace railmpi::transport::verbs
