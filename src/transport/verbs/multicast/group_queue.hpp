// A datagram queue pair that is attached to a multicast group, with its buffers.
#pragma once

#include <rdma/rdma_cma.h>

#include <deque>

#include "transport/verbs/device/queue_pair.hpp"

namespace railmpi::transport::verbs {

class GroupQueue : NonCopyable {
 public:
  // `group` is what the join gave.
  GroupQueue(Device& device, const fabric::RdmaRail& rail, rdma_ud_param group);
  ~GroupQueue();

  std::size_t burst() const { return receives_.depth() / 2; }
  fabric::ServiceClass service() const {
    return {group_.ah_attr.sl, group_.ah_attr.grh.traffic_class};
  }

  void stage(ByteView header, ByteView payload);
  // These two throw once the queue pair has failed.
  void send_staged();
  bool poll();
  bool is_sending() const { return sending_; }
  void arm() { completions_.arm(); }

  std::optional<ByteView> oldest() const;
  void drop_oldest();

 private:
  rdma_ud_param group_;
  std::size_t datagram_size_;
  ReceiveQueue receives_;
  CompletionQueue completions_;
  Mapping outgoing_;
  OwnedMr outgoing_registration_;
  Owned<ibv_ah, ibv_destroy_ah> destination_;
  OwnedQp qp_;
  std::vector<ibv_sge> staged_;
  std::vector<ibv_send_wr> requests_;
  bool sending_ = false;
  std::deque<ibv_wc> arrived_;
};

}  // namespace railmpi::transport::verbs
