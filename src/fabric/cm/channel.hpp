// RDMA CM's identifiers and their events, on the event loop.
#pragma once

#include <rdma/rdma_cma.h>

#include <optional>
#include <string>

#include "base/event_loop.hpp"
#include "base/handles.hpp"

namespace railmpi::fabric {

using OwnedCmId = Owned<rdma_cm_id, rdma_destroy_id>;

// A copy, already acknowledged, so that its handler may destroy the identifier.
struct CmEvent {
  rdma_cm_event_type type = RDMA_CM_EVENT_ADDR_ERROR;
  // A negative error number, or for a rejection the InfiniBand CM's reason.
  int status = 0;
  // Padded with zeros to the size of its field.
  Bytes private_data;
  // Of a connection request. Unless the handler takes it, the request is rejected.
  OwnedCmId request;
  // Of a join: how to send to the group.
  rdma_ud_param group{};
};

class CmChannel : NonCopyable {
 public:
  // Throws, naming the cause, if this host has no RDMA CM.
  explicit CmChannel(EventLoop& loop);

 private:
  friend class CmId;

  void dispatch_event();

  Owned<rdma_event_channel, rdma_destroy_event_channel> channel_;
  std::optional<Watch> watch_;
};

// It must not outlive its channel.
class CmId : NonCopyable {
 public:
  using Handler = std::function<void(CmEvent&)>;

  CmId(CmChannel& channel, rdma_port_space space, Handler handler);
  CmId(OwnedCmId request, Handler handler);

  rdma_cm_id* get() const { return id_.get(); }

  template <typename Value>
  void set_option(int level, int name, Value value) {
    if (rdma_set_option(get(), level, name, &value, sizeof value) != 0) {
      fail_errno("cannot set option {}.{} of RDMA CM", level, name);
    }
  }

 private:
  friend class CmChannel;

  OwnedCmId id_;
  Handler handler_;
};

}  // namespace railmpi::fabric
