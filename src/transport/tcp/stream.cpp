#include "transport/tcp/stream.hpp"

#include <functional>

#include "base/assert.hpp"
#include "transport/tcp/poller.hpp"
#include "transport/tcp/socket.hpp"

namespace railmpi::transport::tcp {
namespace {

// The engine's window bounds its frames, but not the bare ones.
constexpr std::size_t kMaxWaitingRecords = 2 * kLargestWindow;
// A push that is dropped has taken the network's time for nothing, so few may be.
constexpr int kPauseAfterDrop = 16;
constexpr int kLongestPause = 128;

bool lies_within(ByteView part, ByteView whole) {
  return std::less_equal()(whole.data(), part.data()) &&
         std::less_equal()(part.data() + part.size(), whole.data() + whole.size());
}

}  // namespace

Stream::Stream(Poller& poller, Fd socket, PeerName peer, std::string interface, std::uint64_t epoch)
    : poller_(poller),
      socket_(std::move(socket)),
      peer_(peer),
      interface_(std::move(interface)),
      addresses_(addresses_of(socket_)),
      epoch_(epoch),
      inbox_(socket_.get(), poller.regions(), *this),
      outbox_(socket_.get(), poller.regions()) {}

Stream::~Stream() { discard_input(socket_); }

PathLabel Stream::label() const { return {interface_, addresses_[0].is_ipv4() ? "IPv4" : "IPv6"}; }

bool Stream::is_on(const Rail& rail) const {
  const auto* tcp = std::get_if<fabric::TcpRail>(&rail);
  return tcp != nullptr && addresses_ == std::array{tcp->ends[0].address, tcp->ends[1].address};
}

bool Stream::post(ByteView frame) {
  if (outbox_.waiting_records() >= kMaxWaitingRecords) return false;
  if (new_source_ == 0 || !try_push_with(frame)) send(RecordKind::kFrame, frame);
  note_backlog();
  return true;
}

void Stream::send(RecordKind kind, ByteView payload) {
  is_receiving_ ? outbox_.add(kind, payload) : outbox_.send(kind, payload);
}

bool Stream::try_push_with(ByteView frame) {
  const std::uint64_t key = std::exchange(new_source_, 0);
  const auto memory = poller_.regions().find(key, Access::kSource, peer_);
  // Behind that much, the round trip costs nothing.
  if (!memory || pushed_bytes_ + memory->size() > poller_.push_limit() || has_backlog_)
    return false;
  if (pause_in_pushing_ != 0) {
    --pause_in_pushing_;
    return false;
  }
  pushed_bytes_ += memory->size();
  outbox_.add_with_push(frame, key, *memory);
  if (!is_receiving_) outbox_.flush();
  return true;
}

void Stream::on_push_dropped() {
  pause_in_pushing_ = std::min(pause_in_pushing_ + kPauseAfterDrop, kLongestPause);
}

std::unique_ptr<Region> Stream::expose(MutableBytes memory, Access access) {
  std::unique_ptr<Region> region = poller_.regions().expose(memory, access, peer_);
  if (access == Access::kSource) new_source_ = region->key().key;
  return region;
}

void Stream::read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) {
  const std::uint64_t key = target.key().key;
  const auto memory = poller_.regions().find(key, Access::kTarget, peer_);
  if (memory && !into.empty() && lies_within(into, *memory)) {
    const ReadRequest request{source.key, into.size()};
    if (!inbox_.expect_reply(request, key, into, token))
      send(RecordKind::kReadRequest, bytes_of(request));
  } else {
    outbox_.abandon("a read was aimed outside its target");
  }
  note_backlog();
}

bool Stream::has_delivered_all_but(const Tail& tail) const {
  return outbox_.lost_bytes() <= tail.frames * sizeof(RecordHeader) + tail.bytes;
}

void Stream::deliver_to(Receiver& receiver) {
  receiver_ = &receiver;
  if (has_backlog_) receiver.on_backlog(true);
}

bool Stream::serve(bool readable, bool writable, MutableBytes shared_buffer) {
  RAILMPI_ASSERT(receiver_ != nullptr && !ended());
  const bool was_blocked = has_backlog_;
  is_receiving_ = true;
  bool happened = readable && inbox_.receive(shared_buffer);
  is_receiving_ = false;
  if (happened) pushed_bytes_ = 0;
  if (ended()) [[unlikely]] {
    // A failure to send comes first, and causes the end that the reading half then meets.
    outbox_.abandon(inbox_.failure());
    note_backlog();
    receiver_->on_broken(*this, outbox_.failure());
    return true;
  }
  if (!outbox_.empty() && (writable || !was_blocked)) happened |= outbox_.flush();
  note_backlog();
  return happened;
}

void Stream::on_read_request(const ReadRequest& request) {
  const auto memory = poller_.regions().find(request.key, Access::kSource, peer_);
  if (memory && request.size != 0 && request.size <= memory->size()) {
    outbox_.add_reply(request.key, memory->first(request.size));
  } else {
    outbox_.abandon(
        fmt::format("the peer asked for {} bytes that are not exposed to it", request.size));
  }
}

void Stream::check_for_silence() {
  if (!outbox_.has_written() && !awaits_delivery_) return;
  const Delivery delivery = delivery_on(socket_);
  awaits_delivery_ = delivery == Delivery::kUnderWay;
  if (delivery == Delivery::kUnanswered) abandon("the peer's host stopped answering");
}

void Stream::abandon(std::string reason) {
  outbox_.abandon(std::move(reason));
  note_backlog();
}

void Stream::note_backlog() {
  if (has_backlog_ != outbox_.empty() || is_receiving_) return;
  has_backlog_ = !has_backlog_;
  poller_.backlog_changed(*this);
  if (receiver_ != nullptr) receiver_->on_backlog(has_backlog_);
}

}  // namespace railmpi::transport::tcp
