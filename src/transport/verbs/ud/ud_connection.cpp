#include "transport/verbs/ud/ud_connection.hpp"

#include <algorithm>

#include "base/objects/serial.hpp"
#include "transport/verbs/ud/datagram_path.hpp"

namespace railmpi::transport::verbs {
namespace {

constexpr std::uint32_t kPiecesPerAnswer = 8;
// One probe may have been lost, or have found the peer asleep.
constexpr int kProbesBeforeSilent = 2;
constexpr int kMostSlowness = 6;
constexpr std::uint32_t kPiecesPerRecovery = 64;
constexpr Duration kLongestProbeInterval = std::chrono::milliseconds(250);

}  // namespace

UdConnection::UdConnection(DatagramPath& path, PeerName peer_name, const QpPath& qp_path,
                           Token token, std::uint32_t serial, Receiver& receiver)
    : PortConnection(path.home(), qp_path, receiver),
      path_(path),
      peer_name_(peer_name),
      token_(token),
      piece_size_(static_cast<std::uint32_t>(qp_path.mtu - sizeof(DatagramHeader))),
      window_(device().tunables().rdma_datagram_window) {
  local_ = {path.ring().qp_number(), serial};
  demand.counted_since = device().loop().now();
}

PathLabel UdConnection::label() const {
  return {fmt::format("{}:{}", device().name(), port()),
          fmt::format("{} UD", technology_of(qp_path_.gid_type)),
          fabric::ServiceClass{qp_path_.sl, qp_path_.traffic_class}};
}

void UdConnection::break_off(std::string reason) { path_.break_off(*this, std::move(reason)); }

void UdConnection::retire() { path_.retire(*this); }

void UdConnection::join(const QpAddress& remote, Token token, SharedAh destination) {
  RAILMPI_ASSERT(!remote_ && destination);
  remote_ = remote;
  peer_token_ = token;
  destination_ = std::move(destination);
}

void UdConnection::halt() {
  halted_ = true;
  note_backlog(false);
  path_.room_for_early_pieces() += std::exchange(early_, {}).size();
  if (ListNode<AwaitsRoom>::linked()) ListNode<AwaitsRoom>::unlink();
  if (ListNode<AwaitsAnswer>::linked()) ListNode<AwaitsAnswer>::unlink();
  if (ListNode<OwesAnswer>::linked()) ListNode<OwesAnswer>::unlink();
}

// The engine's window bounds what waits here.
bool UdConnection::post(ByteView frame) {
  if (halted_) return false;
  Frame& posted = path_.append_frame_to(frames_);
  posted.bytes = frame;
  if (frame.size() <= kBareFrameSize) {
    std::ranges::copy(frame, posted.bare_copy.begin());
    posted.bytes = {posted.bare_copy.data(), frame.size()};
  }
  const auto pieces = static_cast<std::uint32_t>(
      frame.size() <= piece_size_ ? 1 : (frame.size() + piece_size_ - 1) / piece_size_);
  posted.first_piece = end_;
  posted.end = end_ += pieces;
  if (sending_ == frames_.end()) --sending_;
  transmit();
  path_.await_answer(*this);
  path_.count_demand(*this, pieces);
  return true;
}

void UdConnection::transmit() {
  while (has_sendable() || owes_probe_ || owes_answer_) {
    if (!path_.ring().has_room()) {
      path_.await_room(*this);
      break;
    }
    if (has_sendable()) {
      send_piece();
    } else if (std::exchange(owes_probe_, false)) {
      send(DatagramHeader::kAsk, {}, /*wakes=*/true);
    } else {
      send(0);
    }
  }
  note_backlog(next_ != end_);
}

void UdConnection::note_backlog(bool has_backlog) {
  if (has_backlog_.value_or(has_backlog) == has_backlog) return;
  has_backlog_ = has_backlog;
  receiver_->on_backlog(has_backlog);
}

void UdConnection::deliver_to(Receiver& receiver) {
  receiver_ = &receiver;
  has_backlog_ = false;
  note_backlog(!halted_ && next_ != end_);
}

void UdConnection::note_demand(std::size_t bytes) {
  path_.count_demand(
      *this, static_cast<std::uint32_t>(std::min<std::size_t>(bytes / piece_size_, INT32_MAX)));
}

void UdConnection::answer_now() {
  owes_answer_ = true;
  transmit();
}

void UdConnection::send_piece() {
  const ByteView rest =
      sending_->bytes.subspan(std::size_t{next_ - sending_->first_piece} * piece_size_);
  const bool is_last = next_ + 1 == sending_->end;
  const bool fills_window = next_ + 1 - acknowledged_ == window_.size();
  send(DatagramHeader::kData | (is_last ? DatagramHeader::kLast : 0U) |
           (fills_window ? DatagramHeader::kAsk : 0U),
       is_last ? rest : rest.first(piece_size_));
  if (is_last) ++sending_;
  ++(next_ == ever_sent_ ? path_.counts().datagrams : path_.counts().repeats);
  if (next_++ == ever_sent_) ++ever_sent_;
}

void UdConnection::send(std::uint32_t flags, ByteView data, bool wakes) {
  if (std::exchange(owes_gap_, false)) flags |= DatagramHeader::kGap;
  path_.ring().send(destination_, remote_->number, {peer_token_, next_, expected_, flags}, data,
                    wakes);
  answered_ = expected_;
  owes_answer_ = false;
  if (ListNode<OwesAnswer>::linked()) ListNode<OwesAnswer>::unlink();
}

void UdConnection::on_datagram(const DatagramHeader& header, ByteView data) {
  if (halted_ || !remote_) return;
  on_acknowledged(header.acknowledged, header.has(DatagramHeader::kGap));
  if (halted_) return;
  owes_answer_ |= header.has(DatagramHeader::kAsk);
  if (header.has(DatagramHeader::kData)) {
    on_piece(header.sequence, data, header.has(DatagramHeader::kLast));
  } else if (header.has(DatagramHeader::kAsk)) {
    owes_gap_ = serial_distance(header.sequence, expected_) > 0;
  }
  if (halted_) return;
  // Unless a reply has just done it. Otherwise the answer waits a little for one.
  owes_answer_ |= expected_ - answered_ >= kPiecesPerAnswer;
  transmit();
  if (answered_ != expected_) path_.answer_soon(*this);
}

void UdConnection::on_acknowledged(std::uint32_t acknowledged, bool has_gap) {
  const std::int32_t gain = serial_distance(acknowledged, acknowledged_);
  // One that is late says nothing. Nor does the peer's own traffic show that ours arrives.
  if (gain < 0 || (gain == 0 && !has_gap)) return;
  if (serial_distance(acknowledged, ever_sent_) > 0) {
    return break_off("the peer acknowledged a datagram that was never sent");
  }
  acknowledged_ = acknowledged;
  window_.on_acknowledged(gain);
  const bool has_lost = has_gap && serial_distance(next_, acknowledged) > 0;
  const bool starts_anew = has_lost || serial_distance(next_, acknowledged) < 0;
  while (!frames_.empty() && serial_distance(frames_.front().end, acknowledged) <= 0) {
    path_.take_first_frame_of(frames_);
  }
  if (starts_anew) {
    next_ = acknowledged;
    sending_ = frames_.begin();
  }
  if (has_lost) window_.on_loss();
  if (frames_.empty() && ListNode<AwaitsAnswer>::linked()) ListNode<AwaitsAnswer>::unlink();

  const bool was_prompt =
      probes_ == 0 && acknowledged % kPiecesPerRecovery < static_cast<std::uint32_t>(gain);
  const bool was_silent = std::exchange(probes_, 0) >= kProbesBeforeSilent;
  if (has_lost || was_prompt) {
    slowness_ = std::max(slowness_ - 1, 0);
  } else if (was_silent) {
    slowness_ = std::min(slowness_ + 1, kMostSlowness);
  }
  // A path may carry the probes, and no piece of full size.
  if (gain != 0) silence_ = {};
  probe_at_.reset();
  owes_probe_ = false;
  if (was_silent) receiver_->on_silence(false);
}

void UdConnection::on_piece(std::uint32_t sequence, ByteView data, bool is_last) {
  if (const std::int32_t ahead = serial_distance(sequence, expected_); ahead != 0) {
    if (ahead > 0 && !early_.contains(sequence) && path_.room_for_early_pieces() != 0) {
      --path_.room_for_early_pieces();
      early_[sequence] = {Bytes(data.begin(), data.end()), is_last};
    }
    return;
  }
  take_piece(data, is_last);
  while (const auto next = early_.extract(expected_)) {
    ++path_.room_for_early_pieces();
    take_piece(next.mapped().data, next.mapped().is_last);
  }
}

void UdConnection::take_piece(ByteView data, bool is_last) {
  ++expected_;
  owes_gap_ = false;
  if (is_last && partial_frame_.empty()) return receiver_->on_frame(*this, data);
  if (partial_frame_.size() + data.size() > kRdmaFrameSize) return break_off("a frame is too long");
  // The buffer is handed on, so that a quiet peer has none.
  Bytes& spare = path_.spare_buffer();
  if (partial_frame_.empty()) partial_frame_.swap(spare);
  partial_frame_.reserve(kRdmaFrameSize);
  partial_frame_.insert(partial_frame_.end(), data.begin(), data.end());
  if (!is_last) return;
  Bytes frame = std::exchange(partial_frame_, {});
  receiver_->on_frame(*this, frame);
  frame.clear();
  spare = std::move(frame);
}

Duration UdConnection::probe_interval() const {
  // Longer than for a queue pair, since each probe may wake the peer.
  const Duration first = 2 * device().tunables().rail_silence;
  const int doublings = slowness_ + std::max(probes_ + 1 - kProbesBeforeSilent, 0);
  return std::min(first * (1 << std::min(doublings, 20)), std::max(first, kLongestProbeInterval));
}

Instant UdConnection::look(Instant now) {
  if (probe_at_ && now < *probe_at_) return *probe_at_;
  if (probe_at_) {
    silence_ += probe_interval();
    if (silence_ >= device().tunables().rdma_patience()) {
      break_off("the peer stopped answering datagrams");
      return Instant::max();
    }
    owes_probe_ = true;
    transmit();
    if (++probes_ == kProbesBeforeSilent) receiver_->on_silence(true);
    if (probes_ > kProbesBeforeSilent && !halted_) path_.owner().on_unanswered(*this);
  }
  // Senders that overran one receiver together must not return together.
  const Duration interval = probe_interval();
  const auto spread = static_cast<std::uint64_t>(interval.count() / 2);
  const std::uint64_t draw = local_.first_psn * std::uint64_t{2654435761} * (probes_ + 1);
  probe_at_ = now + interval * 3 / 4 + Duration(draw % spread);
  return *probe_at_;
}

}  // namespace railmpi::transport::verbs
