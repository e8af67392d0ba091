#include "engine/peers/peer.hpp"

#include <algorithm>

#include "datatype/pack/vector_copy.hpp"

namespace railmpi::engine {

using transport::Capability;

void Peer::attach(std::unique_ptr<Channel> channel) {
  channel_ = std::move(channel);
  endpoint_ = channel_.get();
  // A link that cannot read declines to expose memory.
  capabilities_ = {Capability::kRails, Capability::kRead};
}

void Peer::attach(transport::Endpoint& endpoint, std::string_view transport,
                  transport::Capabilities capabilities) {
  RAILMPI_ASSERT(!channel_ && !capabilities.has(Capability::kRails));
  endpoint_ = &endpoint;
  transport_ = transport;
  capabilities_ = capabilities;
  shm_ = inlined(endpoint);
  if (capabilities.has(Capability::kSameHost)) {
    local_ = &static_cast<transport::LocalEndpoint&>(endpoint);
  }
}

void Peer::pack(const datatype::Buffer& data, std::size_t offset, MutableBytes into) const {
  if (data.contiguous() || local_ == nullptr || local_->warm_buffers() != 0)
    return data.pack(offset, into);
  datatype::pack_frame(data, offset, into);
}

bool Peer::try_send_eager(Envelope envelope, const datatype::Buffer& data) {
  RAILMPI_ASSERT(data.size <= eager_limit() && !failed());
  const auto build = [&](std::byte* frame) {
    pack(data, 0, {frame + sizeof(wire::Eager), data.size});
    new (frame) wire::Eager(envelope);
  };
  if (!try_send(sizeof(wire::Eager) + data.size, build)) return state == State::kLeft;
  count_message(data.size);
  return true;
}

std::size_t Peer::try_send_fragment(const wire::Fragment& header, const datatype::Buffer& message,
                                    std::size_t size) {
  const std::size_t taken =
      endpoint_->send_fragment({bytes_of(header), message, header.offset, size});
  RAILMPI_ASSERT(taken <= size);
  if (taken != 0) ++frames_sent_;
  return taken;
}

bool Peer::try_send_control(ByteView frame) {
  if (!try_send(frame.size(),
                [&](std::byte* room) { copy_bytes(room, frame.data(), frame.size()); }))
    return state == State::kLeft;
  if (wire::kind_of(frame) >= wire::Kind::kReceiptRequest) --frames_sent_;
  return true;
}

void Peer::send_or_queue(ByteView frame) {
  if (failed()) return;
  if (!controls.empty() || !try_send_control(frame)) {
    controls.emplace_back(frame.begin(), frame.end());
  }
}

bool Peer::has_confirmed_all() {
  if (channel_) return channel_->settle();
  if (local_ != nullptr || frames_confirmed_ == frames_sent_) return true;
  if (std::exchange(frames_asked_after_, frames_sent_) != frames_sent_) {
    send_control(wire::ReceiptRequest{.count = frames_sent_});
  }
  return false;
}

std::vector<Tally> Peer::tallies() const {
  if (channel_) return channel_->tallies();
  return {{transport_, endpoint_->label(), sent.bytes, sent.messages}};
}

}  // namespace railmpi::engine
