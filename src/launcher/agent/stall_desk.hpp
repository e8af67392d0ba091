// Answers a host's ranks when they ask whether a peer is stalled. All of them may ask about every
// rank of another host at once, so mpiexec is asked about that host, and once for all.
#pragma once

#include "bootstrap/table.hpp"
#include "launcher/protocol.hpp"
#include "launcher/shared_replies.hpp"

namespace railmpi::launcher {

class StallDesk : NonCopyable {
 public:
  StallDesk(EventLoop& loop, const bootstrap::Roster& roster, SendEvent send)
      : roster_(roster), send_(std::move(send)), replies_(loop) {}

  // `number` is that of the asker's question, whose topic is Topic::kIsStalled.
  void ask(PeerName asker, std::uint64_t number, const bootstrap::Question& question,
           const bootstrap::OnReply& on_reply);
  // From mpiexec. False if it is to some other question.
  bool take_reply(int rank, std::uint64_t number, ByteView reply);

 private:
  const bootstrap::Roster& roster_;
  SendEvent send_;
  SharedReplies replies_;
  // By the rank and the number of the question that was passed on.
  std::map<std::pair<int, std::uint64_t>, SharedReplies::Subject> asked_;
};

}  // namespace railmpi::launcher
