#include "transport/verbs/ud/send_ring.hpp"

#include <algorithm>
#include <bit>

namespace railmpi::transport::verbs {
namespace {

// A request also holds the destination, and should be no larger than a reliable queue pair's.
std::uint32_t inline_wish(const Tunables& tunables) {
  constexpr std::size_t kDestinationSize = 32;
  return static_cast<std::uint32_t>(std::max(tunables.rdma_inline_size, kDestinationSize) -
                                    kDestinationSize);
}

}  // namespace

SendRing::SendRing(const QpHome& home, int pkey_index, std::size_t mtu)
    : port_(home.port),
      pkey_index_(pkey_index),
      mtu_(mtu),
      depth_(std::bit_floor(std::min<std::uint32_t>(kDepth, home.device.limits().max_qp_wr))),
      inline_size_(inline_wish(home.device.tunables())),
      memory_(Mapping::anonymous(depth_ * mtu)),
      registration_(home.device.registry().pin(home.device.domain(), memory_.bytes(),
                                               IBV_ACCESS_LOCAL_WRITE)),
      qp_(make_datagram_qp(home, pkey_index, depth_, kQueueKey, &inline_size_)) {}

void SendRing::send(const SharedAh& destination, std::uint32_t qp_number,
                    const DatagramHeader& header, ByteView data, bool wakes) {
  RAILMPI_ASSERT(has_room() && sizeof header + data.size() <= mtu_);
  const std::uint32_t slot = posted_ % depth_;
  std::byte* buffer = memory_.data() + slot * mtu_;
  std::memcpy(buffer, &header, sizeof header);
  copy_bytes(buffer + sizeof header, data.data(), data.size());
  if (destinations_[slot] != destination) destinations_[slot] = destination;

  ibv_sge piece{address_of(buffer), static_cast<std::uint32_t>(sizeof header + data.size()),
                registration_->lkey};
  ibv_send_wr request{};
  request.wr_id = posted_ + 1;
  request.opcode = IBV_WR_SEND;
  if (request.wr_id % std::max(depth_ / 4, 1U) == 0) request.send_flags |= IBV_SEND_SIGNALED;
  if (piece.length <= inline_size_) request.send_flags |= IBV_SEND_INLINE;
  if (wakes) request.send_flags |= IBV_SEND_SOLICITED;
  request.sg_list = &piece;
  request.num_sge = 1;
  request.wr.ud = {destination.get(), qp_number, kQueueKey};
  // One that cannot be posted is as good as lost.
  ibv_send_wr* refused = nullptr;
  if (ibv_post_send(qp_.get(), &request, &refused) == 0) ++posted_;
}

// After a failure every request completes, signalled or not.
void SendRing::on_completion(const ibv_wc& completion) {
  retired_ = static_cast<std::uint32_t>(completion.wr_id);
  if (completion.status != IBV_WC_SUCCESS) halt();
}

// After a failed send alone it would go on receiving.
void SendRing::halt() {
  if (!std::exchange(halted_, true)) halt_qp(*qp_);
}

void SendRing::restart_if_halted() {
  if (!halted_ || retired_ != posted_) return;
  try {
    start_datagram_qp(*qp_, port_, pkey_index_);
    halted_ = false;
  } catch (const Error&) {
    return;  // the device has failed, which breaks the connections
  }
}

}  // namespace railmpi::transport::verbs
