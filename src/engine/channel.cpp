#include "engine/channel.hpp"

namespace railmpi::engine {
namespace {

// Positive when `a` comes after `b`, though the numbers wrap.
std::int32_t distance(std::uint32_t a, std::uint32_t b) { return static_cast<std::int32_t>(a - b); }

}  // namespace

bool Channels::retry() {
  bool any_done = false;
  stalled_.sweep([&](Channel& channel) {
    if (!channel.post_waiting()) return;
    channel.ListNode<Stalled>::unlink();
    any_done = true;
  });
  return any_done;
}

// A peer that got only a few frames would keep their slots for ever unless asked.
void Channels::recall_slots() {
  unasked_.sweep([](Channel& channel) {
    const std::uint32_t held = channel.built_ - channel.acknowledged_;
    if (Channel::earns_acknowledgement(held, channel.held_bytes_)) return;
    channel.ListNode<Unasked>::unlink();
    if (held == 0) return;
    channel.wants_answer_ = true;
    channel.flush();
  });
}

void Channel::commit() {
  Slot& slot = *newest_;
  const Header header{built_++, acknowledge()};
  std::memcpy(slot.frame(), &header, sizeof header);
  held_bytes_ += slot.frame_size;
  if (!ListNode<Unasked>::linked()) shared_.unasked_.push_back(*this);

  if (first_unposted_ != nullptr) return;
  if (connection_ != nullptr && connection_->post({slot.frame(), slot.frame_size})) [[likely]] {
    return;
  }
  first_unposted_ = &slot;
  flush();
}

void Channel::attach(transport::Connection& connection) {
  connection_ = &connection;
  flush();
  shared_.events_.on_connected(peer_);
}

void Channel::on_frame(transport::Connection& from, ByteView frame) {
  if (broken_) [[unlikely]] {
    return;
  }
  ByteReader reader(frame);
  const auto header = reader.get<Header>();
  release_until(header.acknowledged);

  if (reader.rest().empty()) {
    if (header.sequence == 0) return;
    owes_answer_ = true;
  } else {
    if (header.sequence != received_) [[unlikely]] {
      if (distance(header.sequence, received_) < 0) return;  // a repeat
      fail(ErrorClass::kIntern, "frame {} came before frame {}", header.sequence, received_);
    }
    ++received_;
    unreported_bytes_ += frame.size();
    shared_.events_.on_frame(peer_, from, reader.rest());
    if (!earns_acknowledgement(received_ - reported_, unreported_bytes_)) return;
    owes_answer_ = true;
  }
  flush();
}

void Channel::on_broken(transport::Connection& connection, std::string_view reason) {
  if (broken_) return;
  broken_ = true;
  connection_ = nullptr;
  const transport::PathLabel path = connection.label();
  shared_.events_.on_broken(
      peer_, fmt::format("the {} connection on {} broke: {}", path.kind, path.device, reason));
}

bool Channel::settle() {
  if (built_ == acknowledged_) return true;
  if (ListNode<Unasked>::linked()) {
    ListNode<Unasked>::unlink();
    wants_answer_ = true;
    flush();
  }
  return false;
}

void Channel::discard() {
  broken_ = true;
  first_unposted_ = nullptr;
  release_until(built_);
}

std::uint32_t Channel::acknowledge() {
  owes_answer_ = false;
  unreported_bytes_ = 0;
  return reported_ = received_;
}

void Channel::release_until(std::uint32_t acknowledged) {
  for (; distance(acknowledged, acknowledged_) > 0; ++acknowledged_) {
    if (oldest_ == nullptr || oldest_ == first_unposted_) [[unlikely]] {
      fail(ErrorClass::kIntern, "frame {} was acknowledged but never sent", acknowledged_);
    }
    Slot& slot = *std::exchange(oldest_, oldest_->next);
    held_bytes_ -= slot.frame_size;
    shared_.slots_.give_back(slot, holdings_);
  }
}

// False when the connection has no room for all that waits. Without one, attach() comes back here.
bool Channel::post_waiting() {
  if (connection_ == nullptr) return true;
  for (; first_unposted_ != nullptr; first_unposted_ = first_unposted_->next) {
    if (!connection_->post({first_unposted_->frame(), first_unposted_->frame_size})) return false;
  }
  if (!owes_answer_ && !wants_answer_) return true;
  if (!connection_->post(bytes_of(Header{wants_answer_ ? 1U : 0U, received_}))) return false;
  acknowledge();
  wants_answer_ = false;
  return true;
}

void Channel::flush() {
  if (post_waiting() || ListNode<Stalled>::linked()) return;
  shared_.stalled_.push_back(*this);
  shared_.events_.on_stalled();
}

}  // namespace railmpi::engine
