// The sending side of a datagram queue pair that carries data. Each datagram is copied, so nothing
// is left for the adapter to read when its connection ends or its frame is acknowledged.
#pragma once

#include "transport/verbs/port_connection.hpp"
#include "transport/verbs/ud/datagram.hpp"

namespace railmpi::transport::verbs {

class SendRing : NonCopyable {
 public:
  // Room for the sends of a halo exchange, between which a rank need not poll.
  static constexpr std::uint32_t kDepth = 64;

  SendRing(const QpHome& home, int pkey_index, std::size_t mtu);

  std::uint32_t qp_number() const { return qp_->qp_num; }
  bool has_room() const { return !halted_ && posted_ - retired_ < depth_; }
  // There is room. A datagram that `wakes` does so even to a rank that computes.
  void send(const SharedAh& destination, std::uint32_t qp_number, const DatagramHeader& header,
            ByteView data, bool wakes);
  void halt();
  void on_completion(const ibv_wc& completion);
  // SoftRoCE halts the queue pair for a datagram to which it has no path. That must not cut this
  // rank off from all others. The completion queue is empty, since a reset would discard from it.
  void restart_if_halted();

 private:
  int port_;
  int pkey_index_;
  std::size_t mtu_;
  std::uint32_t depth_;
  std::uint32_t inline_size_;
  Mapping memory_;
  OwnedMr registration_;
  // Each outlives its datagram, and so the queue pair.
  std::array<SharedAh, kDepth> destinations_;
  OwnedQp qp_;
  std::uint32_t posted_ = 0;
  std::uint32_t retired_ = 0;
  bool halted_ = false;
};

}  // namespace railmpi::transport::verbs
