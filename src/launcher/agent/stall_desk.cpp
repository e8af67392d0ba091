#include "launcher/agent/stall_desk.hpp"

namespace railmpi::launcher {
namespace {

bool lists_rank(ByteView ranks, std::uint32_t rank) {
  for (ByteReader reader(ranks); !reader.rest().empty();) {
    if (reader.get<std::uint32_t>() == rank) return true;
  }
  return false;
}

}  // namespace

void StallDesk::ask(PeerName asker, std::uint64_t number, const bootstrap::Question& question,
                    const bootstrap::OnReply& on_reply) {
  const auto peer = ByteReader(question.body).get<PeerName>();
  // Only mpiexec knows the hosts of another job's ranks.
  SharedReplies::Subject subject{peer.job, peer.rank};
  if (peer.job == asker.job) {
    if (std::cmp_greater_equal(peer.rank, roster_.rank_count())) return on_reply({});
    subject.second = roster_.host_of(static_cast<int>(peer.rank));
  }
  const auto tell = [peer, on_reply](bootstrap::Reply reply) {
    if (!reply.failed()) reply.body = Bytes(lists_rank(reply.body, peer.rank) ? 1 : 0);
    on_reply(std::move(reply));
  };
  if (!replies_.await(subject, tell)) return;
  const auto rank = static_cast<int>(asker.rank);
  asked_[{rank, number}] = subject;
  send_(Event::kQuestion, ByteWriter().put(rank).put(number).put_raw(question.pack()).view());
}

bool StallDesk::take_reply(int rank, std::uint64_t number, ByteView reply) {
  const auto asked = asked_.extract({rank, number});
  if (asked) replies_.give(asked.mapped(), bootstrap::Reply::unpack(reply));
  return !asked.empty();
}

}  // namespace railmpi::launcher
