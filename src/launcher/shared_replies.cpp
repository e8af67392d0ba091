#include "launcher/shared_replies.hpp"

#include <utility>

namespace railmpi::launcher {

bool SharedReplies::await(Subject subject, bootstrap::OnReply on_reply) {
  const auto [found, is_new] = entries_.try_emplace(subject);
  Entry& entry = found->second;
  if (entry.reply) {
    on_reply(*entry.reply);
  } else {
    entry.askers.push_back(std::move(on_reply));
  }
  return is_new;
}

void SharedReplies::give(Subject subject, const bootstrap::Reply& reply) {
  Entry& entry = entries_.at(subject);
  entry.reply = reply;
  entry.expiry.emplace(loop_, [this, subject] { entries_.erase(subject); });
  entry.expiry->start(kShelfLife);
  for (const bootstrap::OnReply& asker : std::exchange(entry.askers, {})) asker(reply);
}

}  // namespace railmpi::launcher
