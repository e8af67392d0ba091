// Links are added, put to use and closed, and what they carry is counted.
#include <algorithm>

#include "engine/peers/peer.hpp"
#include "engine/rails/channel.hpp"

namespace railmpi::engine {

Link& Channel::add(transport::Connection& connection, std::string_view carrier) {
  const transport::PathLabel path = connection.label();
  auto tally = std::ranges::find_if(tallies_, [&](const Tally& known) {
    return known.path.device == path.device && known.path.kind == path.kind &&
           known.path.service == path.service;
  });
  if (tally == tallies_.end()) tally = tallies_.insert(tally, {carrier, path});
  return links_.emplace_back(*this, connection, *tally);
}

void Channel::use(std::vector<Link*> stripes) {
  if (stripes == stripes_) return;
  stripes_ = std::move(stripes);
  if (stripes_.front() != primary_) change_primary(*stripes_.front());
  shared_.events_.on_links_changed(peer_);
}

void Channel::probe(Link& link) {
  link.wants_mark = true;
  flush();
}

void Channel::close(Link& link, Link::State how) {
  if (!link.open()) return;
  link.state = how;
  link.connection.close();
}

void Channel::want_stripes() {
  if (!std::exchange(wants_stripes_, true)) shared_.events_.on_stripes_wanted(peer_);
}

void Channel::discard() {
  for (Slot* slot = oldest_; slot != nullptr; slot = slot->next) slot->is_new_fragment = false;
  first_unposted_ = nullptr;
  acknowledged_ = built_;
  release_slots();
}

void Channel::retire() {
  shared_.catch_up();
  discard();
  if (ListNode<Stalled>::linked()) ListNode<Stalled>::unlink();
  if (ListNode<Unasked>::linked()) ListNode<Unasked>::unlink();
}

Link* Channel::find(std::uint64_t epoch) {
  const auto link = std::ranges::find(links_, epoch, &Link::epoch);
  return link != links_.end() && link->open() ? &*link : nullptr;
}

// The short path counts for the peer alone, so its messages are booked when the primary link
// changes.
void Channel::book_messages(Tally& tally) {
  tally.bytes += peer_.bytes_sent - std::exchange(booked_bytes_, peer_.bytes_sent);
  tally.messages += peer_.messages_sent - std::exchange(booked_messages_, peer_.messages_sent);
}

std::vector<Tally> Channel::tallies() const {
  std::vector<Tally> tallies;
  for (const Tally& tally : tallies_) {
    tallies.push_back(tally);
    if (&tally != primary_tally_) continue;
    tallies.back().bytes += peer_.bytes_sent - booked_bytes_;
    tallies.back().messages += peer_.messages_sent - booked_messages_;
  }
  return tallies;
}

}  // namespace railmpi::engine
