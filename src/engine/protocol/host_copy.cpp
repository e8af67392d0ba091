// The receiver's side of HostCopy, and what both sides share.
#include "engine/protocol/host_copy.hpp"

#include <algorithm>
#include <bit>

#include "memory/shared_heap.hpp"

namespace railmpi::engine {
namespace {

using transport::Offers;
using Reach = wire::Place::Reach;

// A receiver that takes over starts with a small piece, since the sender may only be late.
constexpr std::size_t kFirstPiece = 64 * kKiB;
constexpr std::size_t kLargestPiece = 2 * kMiB;

void require_local(const Peer& peer) {
  if (peer.local() == nullptr) {
    fail(ErrorClass::kIntern, "rank {} is on another host, but asks for a copy within one",
         peer.id);
  }
}

}  // namespace

HostCopy::HostCopy(Outgoing& outgoing, Incoming& incoming, EventLoop& loop,
                   const Tunables& tunables, bool senders_can_help)
    : Protocol(outgoing, incoming),
      loop_(loop),
      tunables_(tunables),
      senders_can_help_(senders_can_help) {}

void HostCopy::start(transport::LocalProvider& provider) {
  heap_ = provider.shared_heap().get();
  offers_ = &provider.offers();
}

wire::Place HostCopy::place_of(const datatype::Buffer& buffer) const {
  if (!buffer.contiguous() || buffer.size < tunables_.zero_copy_from ||
      tunables_.shm_copy == Tunables::kCopyPipelined) {
    return {};
  }
  const SharedHeap::Name name = heap_->name_of({buffer.base, buffer.size});
  if (name != SharedHeap::kNoName) return {Reach::kSharedHeap, name};
  return {Reach::kKernel, std::bit_cast<std::uint64_t>(buffer.base)};
}

bool HostCopy::has_lost_patience(std::optional<Instant>& since) {
  if (tunables_.shm_copy == Tunables::kCopySingle) return true;
  const Instant now = loop_.now();
  if (!since) since = now;
  return now - *since >= tunables_.shm_patience;
}

void HostCopy::start_receive(Match& match) {
  auto& [receive, peer, rts, rest, was_posted] = match;
  require_local(peer);
  const std::size_t size = receive.received_size();
  const auto extra = rest.get<wire::HostRts>();
  const std::size_t prefix = was_posted && size == rts.size ? std::min(extra.prefix, size) : 0;
  const wire::TransferId id = incoming_.begin(receive, peer, rts);
  const wire::Place target = place_of(receive.buffer);
  wire::Place source{rts.exposed, extra.address};
  if (source.reach == Reach::kKernel && !receive.buffer.contiguous()) source = {};

  // A prefix is wasted on a receive that comes late, and would be a second copy into the heap.
  const bool swamped = target.reach == Reach::kKernel && is_swamped_beside(peer);
  const bool wants_prefix = was_posted && target.reach != Reach::kSharedHeap && !swamped;
  if (std::exchange(peer.prefixes.from_it, wants_prefix) != wants_prefix)
    peer.send_control(wire::WantPrefix{.on = wants_prefix ? 1U : 0U});
  if (prefix != 0) {
    peer.prefixes.receiver = id;
    // The sender does not look at this before the prefix has left.
    peer.send_control(wire::Fin{.sender = rts.sender, .size = prefix});
  }
  if (prefix == size) return;
  if (reads_at_once(source, target)) {
    read(id, source, {0, size - prefix});
    return;
  }
  wire::Cts cts = incoming_.cts_for(id, 0, size - prefix);
  cts.exposed = target.reach;
  cts.address = target.address;
  cts.swamped = swamped ? 1 : 0;
  if (source.reach != Reach::kHidden) offer(peer, cts, source);
  peer.send_control(cts);
}

// One core would make the second copy of every message, while the senders' cores wait. A rank that
// sends as well is as busy as they are.
bool HostCopy::is_swamped_beside(const Peer& sender) const {
  const auto is_another = [&](const Offered& each) { return each.sender != &sender; };
  return senders_can_help_ && outgoing_.transfers().empty() &&
         std::ranges::count_if(offered_, is_another) >= tunables_.shm_swamped_from;
}

// Where it can, the sender does the one copy. Its next stores to lines that another core has read
// would be slow.
bool HostCopy::reads_at_once(wire::Place source, wire::Place target) const {
  if (source.reach == Reach::kHidden) return false;
  return !senders_can_help_ ||
         (source.reach == Reach::kSharedHeap && target.reach != Reach::kSharedHeap);
}

// With no ticket to be had, the whole range is the sender's.
void HostCopy::offer(Peer& peer, wire::Cts& cts, wire::Place source) {
  if (offered_.size() == Offers::kPlaces || cts.size > Offers::kLargest) return;
  ++last_ticket_;
  while (last_ticket_ == 0 || places_taken_[Offers::place_of(last_ticket_)]) ++last_ticket_;
  places_taken_[Offers::place_of(last_ticket_)] = true;
  offers_->open(cts.ticket = last_ticket_);
  if (offered_.empty()) has_heard_ = true;
  offered_.push_back({&peer, cts, source});
  Transfer& transfer = incoming_.transfers()[cts.receiver];
  transfer.observer = this;
  transfer.ticket = cts.ticket;
}

void HostCopy::on_received(const Transfer& transfer) {
  places_taken_[Offers::place_of(transfer.ticket)] = false;
  offered_.erase(std::ranges::find(offered_, transfer.ticket,
                                   [](const Offered& each) { return each.cts.ticket; }));
}

void HostCopy::withdraw_offers_to(const Peer& peer) {
  std::erase_if(offered_, [&](const Offered& each) {
    if (each.sender != &peer) return false;
    offers_->close(each.cts.ticket);
    places_taken_[Offers::place_of(each.cts.ticket)] = false;
    return true;
  });
}

void HostCopy::on_written(Peer& peer, const wire::Written& written) {
  require_local(peer);
  has_heard_ = true;
  incoming_.transfers().named_by(peer, written.receiver, written.size);
  incoming_.settle(written.receiver, written.size);
}

Peer* HostCopy::help_absent_sender() {
  if (std::exchange(has_heard_, false)) {
    silent_since_.reset();
    return nullptr;
  }
  if (!has_lost_patience(silent_since_)) return nullptr;
  for (Offered& each : offered_) {
    if (each.source.reach == Reach::kHidden) continue;
    const Offered taken = each;
    if (offers_->is_spent(each.cts.ticket, each.cts.size) ||
        (each.source.reach == Reach::kKernel && !each.sender->local()->can_copy())) {
      each.source = {};
      continue;
    }
    take_over(taken);
    return taken.sender;
  }
  return nullptr;
}

// Until nothing is left, or the sender is back.
void HostCopy::take_over(Offered offered) {
  const wire::Cts& cts = offered.cts;
  std::optional<std::size_t> expected;
  for (std::size_t most = kFirstPiece; !has_heard_; most = std::min(2 * most, kLargestPiece)) {
    const Piece piece = offers_->claim(cts.ticket, cts.size, most);
    if (piece.size == 0) return;
    has_heard_ = piece.end() != expected.value_or(piece.end());
    expected = piece.offset;
    if (!read(cts.receiver, offered.source, {cts.offset + piece.offset, piece.size})) {
      std::ranges::find(offered_, cts.ticket, [](const Offered& each) {
        return each.cts.ticket;
      })->source = {};
      return;
    }
  }
}

// Asks for fragments if it fails.
bool HostCopy::read(wire::TransferId id, wire::Place source, Piece piece) {
  const Transfer& transfer = incoming_.transfers()[id];
  const datatype::Buffer& into = transfer.request->buffer;
  const std::uint64_t from = source.address + piece.offset;
  bool is_copied = false;
  if (source.reach == Reach::kKernel) {
    is_copied = transfer.peer->local()->copy_from(from, {into.base + piece.offset, piece.size});
  } else if (const auto memory = heap_->map(from, piece.size)) {
    transfer.request->consume(piece.offset, {memory.get(), piece.size});
    is_copied = true;
  }
  is_copied ? incoming_.send_fin(id, piece.size) : ask_for_fragments(id, piece.offset, piece.size);
  return is_copied;
}

}  // namespace railmpi::engine
