#include "launcher/job/ties.hpp"

#include <algorithm>
#include <utility>

namespace railmpi::launcher {
namespace {

constexpr std::size_t kMostFailuresKept = 4096;

}  // namespace

bool Ties::answer(PeerName asker, const bootstrap::Question& question,
                  const bootstrap::OnReply& on_reply) {
  using bootstrap::Topic;
  switch (question.topic) {
    case Topic::kDisconnect: disconnect(asker, question, on_reply); return true;
    case Topic::kTie: tie(asker, ByteReader(question.body).get<std::uint32_t>()); break;
    case Topic::kUntie: untie(asker, ByteReader(question.body).get<std::uint32_t>()); break;
    case Topic::kLeave:
      for (auto& [job, ranks] : tied_) ranks.erase(asker);
      return false;
    default: return false;
  }
  on_reply({});
  return true;
}

void Ties::tie(PeerName rank, std::uint32_t job) {
  if (has_failed(job)) return end_job_(rank.job);
  tied_[job].insert(rank);
}

void Ties::untie(PeerName rank, std::uint32_t job) {
  if (const auto ranks = tied_.find(job); ranks != tied_.end()) ranks->second.extract(rank);
}

// No member may return, and perhaps fail, while another is still tied to it.
void Ties::disconnect(PeerName member, const bootstrap::Question& question,
                      const bootstrap::OnReply& on_reply) {
  ByteReader reader(question.body);
  const int size = reader.get<int>();
  std::vector<Parting>& members = partings_[question.key];
  Parting& own = members.emplace_back(Parting{member, {}, on_reply});
  while (!reader.rest().empty()) own.jobs.push_back(reader.get<std::uint32_t>());
  if (std::ssize(members) < size) return;
  for (const Parting& parting : members) {
    for (const std::uint32_t job : parting.jobs) untie(parting.member, job);
    parting.on_reply({});
  }
  partings_.erase(question.key);
}

void Ties::job_failed(std::uint32_t job) {
  failed_.push_back(job);
  if (failed_.size() > kMostFailuresKept) failed_.pop_front();
  for (const PeerName rank : std::exchange(tied_[job], {})) end_job_(rank.job);
}

bool Ties::has_failed(std::uint32_t job) const {
  return std::ranges::find(failed_, job) != failed_.end();
}

void Ties::retire(std::uint32_t job) {
  tied_.erase(job);
  for (auto& [other, ranks] : tied_) {
    std::erase_if(ranks, [job](PeerName rank) { return rank.job == job; });
  }
  std::erase_if(tied_, [](const auto& entry) { return entry.second.empty(); });
  std::erase_if(partings_,
                [job](const auto& entry) { return entry.second.front().member.job == job; });
}

}  // namespace railmpi::launcher
