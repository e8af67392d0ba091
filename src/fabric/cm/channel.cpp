#include "fabric/cm/channel.hpp"

#include <fcntl.h>

#include <cerrno>

namespace railmpi::fabric {
namespace {

CmEvent copy_of(const rdma_cm_event& event) {
  CmEvent copy{event.event, event.status, {}, {}};
  const auto* data = static_cast<const std::byte*>(event.param.conn.private_data);
  if (data != nullptr) copy.private_data.assign(data, data + event.param.conn.private_data_len);
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) copy.request.reset(event.id);
  if (event.event == RDMA_CM_EVENT_MULTICAST_JOIN) copy.group = event.param.ud;
  return copy;
}

}  // namespace

CmChannel::CmChannel(EventLoop& loop) : channel_(rdma_create_event_channel()) {
  if (!channel_ && errno == ELIBACC) fail("cannot load librdmacm.so.1 (on Debian, librdmacm1)");
  if (!channel_) fail_errno("cannot open /dev/infiniband/rdma_cm (is the module rdma_ucm loaded?)");
  if (fcntl(channel_->fd, F_SETFL, O_NONBLOCK) != 0) fail_errno("cannot set up RDMA CM's channel");
  watch_.emplace(loop, channel_->fd, Readiness::kReadable, Urgency::kControl,
                 [this] { dispatch_event(); });
}

// One at a time, so that a flood of requests cannot keep the loop from its timers.
void CmChannel::dispatch_event() {
  rdma_cm_event* raw = nullptr;
  if (rdma_get_cm_event(channel_.get(), &raw) != 0) return;
  const rdma_cm_id* id = raw->event == RDMA_CM_EVENT_CONNECT_REQUEST ? raw->listen_id : raw->id;
  const CmId::Handler handler = static_cast<CmId*>(id->context)->handler_;
  CmEvent event = copy_of(*raw);
  rdma_ack_cm_event(raw);
  handler(event);
}

CmId::CmId(CmChannel& channel, rdma_port_space space, Handler handler)
    : handler_(std::move(handler)) {
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(channel.channel_.get(), &id, this, space) != 0) {
    fail_errno("cannot create an RDMA CM identifier");
  }
  id_.reset(id);
}

CmId::CmId(OwnedCmId request, Handler handler)
    : id_(std::move(request)), handler_(std::move(handler)) {
  id_->context = this;
}

}  // namespace railmpi::fabric
