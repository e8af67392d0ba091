// Lets all who ask the same at about the same time share one reply.
#pragma once

#include <map>

#include "base/event_loop.hpp"
#include "bootstrap/question.hpp"

namespace railmpi::launcher {

class SharedReplies : NonCopyable {
 public:
  // A job's number, and one of its hosts or ranks.
  using Subject = std::pair<std::uint32_t, std::uint32_t>;

  // It passes at mpiexec and again at an agent. With a roll call's time, that must stay below the
  // silence after which a rank asks, or it could be told of its peer as it was before.
  static constexpr Duration kShelfLife = std::chrono::milliseconds(500);

  explicit SharedReplies(EventLoop& loop) : loop_(loop) {}

  // If no reply is at hand or on its way, this returns true and the caller must see to one.
  [[nodiscard]] bool await(Subject subject, bootstrap::OnReply on_reply);
  void give(Subject subject, const bootstrap::Reply& reply);

 private:
  struct Entry {
    std::vector<bootstrap::OnReply> askers;
    std::optional<bootstrap::Reply> reply;
    std::optional<Timer> expiry;
  };

  EventLoop& loop_;
  std::map<Subject, Entry> entries_;
};

}  // namespace railmpi::launcher
