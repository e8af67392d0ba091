#pragma once

#include <optional>
#include <unordered_map>

#include "engine/match/matcher.hpp"
#include "engine/peers/peer.hpp"

namespace railmpi::engine {

// Finds an RTS that has no receive yet by its sender's number for it. Few programs
// ever take a send back, so the index is kept only from the first look-up.
class RtsIndex {
 public:
  void add(Message& message) {
    if (index_) index_->insert_or_assign(key_of(message), &message);
  }
  void remove(const Message& message) {
    if (index_) index_->erase(key_of(message));
  }

  Message* find(const Peer& sender, wire::TransferId id, Matcher& matcher) {
    if (!index_) {
      index_.emplace();
      matcher.for_each_message([this](Message& message) {
        if (message.is_rts()) add(message);
      });
    }
    const auto found = index_->find(key_of(sender, id));
    return found != index_->end() ? found->second : nullptr;
  }

 private:
  static std::uint64_t key_of(const Peer& sender, wire::TransferId id) {
    return std::uint64_t{sender.id} << 32 | id;
  }
  static std::uint64_t key_of(const Message& message) {
    return key_of(*message.peer, message.rts().sender);
  }

  std::optional<std::unordered_map<std::uint64_t, Message*>> index_;
};

}  // namespace railmpi::engine
