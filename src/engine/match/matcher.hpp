#pragma once

#include "engine/match/hashed_queue.hpp"
#include "engine/match/message.hpp"

namespace railmpi::engine {

// Pairs messages with receives in MPI's order, in constant time with or without wildcards.
//
// A receive is filed under its pattern, so a message looks under the four patterns that could match
// it and takes the oldest. A message is filed under those four, so a receive looks under one.
class Matcher {
 public:
  [[gnu::always_inline]] void post(Request& receive, const Envelope& pattern) {
    receive.envelope_ = pattern;
    if (!has_receives()) {
      first_ = &receive;
      return;
    }
    receive.order_ = next_order_++;
    wildcard_receives_ += has_wildcard(pattern) ? 1 : 0;
    receives_.push(receive);
  }

  void withdraw(Request& receive) {
    if (&receive == first_) return withdraw_first();
    wildcard_receives_ -= has_wildcard(receive.envelope_) ? 1 : 0;
    receives_.remove(receive);
  }

  // The receive that was posted when there was no other, if it is still there and matches.
  [[gnu::always_inline]] Request* first_if_it_matches(const Envelope& envelope) const {
    if (first_ == nullptr) return nullptr;
    const Envelope& pattern = first_->envelope_;
    const bool matches = pattern.context == envelope.context &&
                         (pattern.source == envelope.source || pattern.source == kAnySource) &&
                         (pattern.tag == envelope.tag || pattern.tag == kAnyTag);
    return matches ? first_ : nullptr;
  }
  void withdraw_first() { first_ = nullptr; }

  // Removes and returns the oldest receive that matches.
  [[gnu::always_inline]] Request* take_receive(const Envelope& envelope) {
    if (first_if_it_matches(envelope) != nullptr) return std::exchange(first_, nullptr);
    if (wildcard_receives_ != 0) return take_oldest_of_four(envelope);
    Request* receive = receives_.find(envelope);
    if (receive != nullptr) receives_.remove(*receive);
    return receive;
  }

  bool has_receives() const { return first_ != nullptr || !receives_.empty(); }
  bool has_messages() const { return !exact_.empty(); }

  void add(Message& message);
  void remove(Message& message);
  // The oldest message that matches.
  Message* find_message(const Envelope& pattern);

  template <typename Visit>
  void for_each_message(Visit&& visit) {
    any_source_and_tag_.for_each(visit);
  }
  template <typename Visit>
  void for_each_receive(Visit&& visit) {
    if (first_ != nullptr) visit(*first_);
    receives_.for_each(visit);
  }

 private:
  struct PatternOf {
    const Envelope& operator()(const Request& receive) const { return receive.envelope_; }
  };

  // An index that is kept only from the first time that a receive needs it.
  template <typename Key>
  struct LazyIndex {
    HashedQueue<Message, Key> messages;
    bool kept = false;
  };

  static bool has_wildcard(const Envelope& pattern) { return (pattern.source | pattern.tag) < 0; }

  Request* take_oldest_of_four(const Envelope& envelope);
  template <typename Key>
  Message* find_in(LazyIndex<Key>& index, const Envelope& pattern);

  // Older than all in the table, so a blocking receive needs no hashing.
  Request* first_ = nullptr;
  HashedQueue<Request, PatternOf, void> receives_;
  std::size_t wildcard_receives_ = 0;
  std::uint64_t next_order_ = 0;

  HashedQueue<Message, Exact> exact_;
  HashedQueue<Message, AnySourceAndTag> any_source_and_tag_;
  LazyIndex<AnySource> any_source_;
  LazyIndex<AnyTag> any_tag_;
};

}  // namespace railmpi::engine
