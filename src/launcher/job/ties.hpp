// Which jobs are connected, as MPI means it, and so must end together.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "base/identity.hpp"
#include "bootstrap/question.hpp"

namespace railmpi::launcher {

// A rank is tied to each other job that it may come to wait for.
class Ties {
 public:
  // `end_job` is told of each job that has a rank tied to a failed one, now or later.
  explicit Ties(std::function<void(std::uint32_t job)> end_job) : end_job_(std::move(end_job)) {}

  // Answers kTie, kUntie and kDisconnect, and says whether the question was one of them.
  bool answer(PeerName asker, const bootstrap::Question& question,
              const bootstrap::OnReply& on_reply);
  void job_failed(std::uint32_t job);
  bool has_failed(std::uint32_t job) const;
  void retire(std::uint32_t job);

 private:
  // A member of a communicator that is being disconnected.
  struct Parting {
    PeerName member;
    std::vector<std::uint32_t> jobs;
    bootstrap::OnReply on_reply;
  };

  void tie(PeerName rank, std::uint32_t job);
  void untie(PeerName rank, std::uint32_t job);
  void disconnect(PeerName member, const bootstrap::Question& question,
                  const bootstrap::OnReply& on_reply);

  std::function<void(std::uint32_t job)> end_job_;
  // By the job that they are tied to. A rank may have several ties to it.
  std::map<std::uint32_t, std::multiset<PeerName>> tied_;
  std::map<std::string, std::vector<Parting>> partings_;
  // The latest, for a rank whose kTie is still on its way.
  std::deque<std::uint32_t> failed_;
};

}  // namespace railmpi::launcher
