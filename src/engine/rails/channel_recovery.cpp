// A link is lost, or the primary link changes: replay what may not have arrived, and keep every
// slot until no adapter can still be reading it.
#include <algorithm>

#include "engine/rails/channel.hpp"

namespace railmpi::engine {

void Link::on_broken(transport::Connection& /*broken*/, std::string_view reason) {
  channel_.on_broken(*this, reason);
}

void Channel::on_broken(Link& link, std::string_view reason) {
  std::list<Link> lost;
  lost.splice(lost.end(), links_, std::ranges::find(links_, link.epoch, &Link::epoch));
  std::erase(stripes_, &link);
  if (link.state != Link::State::kClosedByPeer) dropped_.push_back(link.epoch);
  holding_ = true;

  if (&link == primary_) {
    if (has_delivered_all(link)) delivered_ = built_;
    tallies_.book_to_primary();
    primary_ = nullptr;
    connection_ = nullptr;
    stripes_.clear();
  }
  if (primary_ == nullptr || link.has_fragments_under_way()) replay(&link.tally);
  if (primary_ != nullptr) resume();
  shared_.events_.on_link_lost(peer_, link, reason);
}

bool Channel::has_delivered_all(const Link& lost_primary) const {
  const bool ended_with_signals = lost_primary.built_at_last_signal == built_;
  return first_unposted_ == nullptr &&
         std::ranges::none_of(links_, &Link::has_fragments_under_way) &&
         lost_primary.connection.has_delivered_all_but(
             ended_with_signals ? lost_primary.trailing_signals : transport::Tail{});
}

void Channel::change_primary(Link& primary) {
  RAILMPI_ASSERT(primary.open());
  if (primary_ != nullptr) {
    tallies_.book_to_primary();
    hold_slots_for(*primary_);
    replay(nullptr);
  }
  primary_ = &primary;
  connection_ = &primary.connection;
  tallies_.set_primary(primary.tally);
  // The first primary has nothing to recover from, and so sends nothing extra.
  if (holding_) return resume();
  flush();
}

// `cause` is the tally of the lost link, if there is one.
void Channel::replay(Tally* cause) {
  // What is acknowledged is not sent again, so that even short-lived links make headway.
  Slot* first = oldest_;
  for (std::uint32_t i = released(); i != acknowledged_ && first != first_unposted_; ++i)
    first = first->next;
  for (Slot* slot = first; cause != nullptr && slot != first_unposted_; slot = slot->next) {
    ++cause->replays;
  }
  first_unposted_ = first;
  clear_connection_ = nullptr;
  for (Link& link : links_) {
    if (link.has_fragments_under_way()) hold_slots_for(link);
  }
}

// Signals are not numbered, so whichever may have been lost are sent anew.
void Channel::resume() {
  dropped_told_ = 0;
  hold_slots_for(*primary_);
  flush();
}

void Channel::hold_slots_for(Link& link) {
  holding_ = true;
  link.wants_mark = true;
  link.holds_slots_until = link.marked.serial + 1;
}

void Channel::end_recovery_if_echoed() {
  bool all_echoed = primary_ != nullptr;
  for (Link& link : links_) {
    std::optional<std::uint32_t>& awaited = link.holds_slots_until;
    if (awaited && serial_distance(link.echoed.serial, *awaited) >= 0) awaited.reset();
    if (awaited) all_echoed = false;
  }
  if (!all_echoed) return;
  holding_ = false;
  dropped_.clear();
  dropped_told_ = 0;
  release_slots();
  shared_.events_.on_recovered(peer_);
}

}  // namespace railmpi::engine
