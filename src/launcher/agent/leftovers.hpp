// What the ranks of a host leave running. Filters, such as the `tee` of a wrapper, must finish; a
// daemon must not keep the job.
#pragma once

#include "launcher/agent/descendants.hpp"
#include "launcher/output/rank_output.hpp"

namespace railmpi::launcher {

class Leftovers : NonCopyable {
 public:
  // `on_end` runs when nothing is left that is worth waiting for.
  Leftovers(EventLoop& loop, const RankProcesses& ranks, std::span<RankOutput> outputs,
            SendEvent send, std::function<void()> on_end);

  void ranks_have_exited();
  // The ranks have `grace` to end, and are then killed. A later call replaces it.
  void stop_within(Duration grace);
  void cancel();

 private:
  void look();
  bool is_held_back() const;
  std::uint64_t output_sent() const;
  bool is_saving_its_state(const Descendants& descendants, const ProcessEntry& process) const;
  void linger(const Descendants& descendants);
  void begin_killing();
  void await_filters(const Descendants& descendants);

  const RankProcesses& ranks_;
  std::span<RankOutput> outputs_;
  SendEvent send_;
  std::function<void()> on_end_;
  Timer next_look_;
  Timer grace_;

  bool stopping_ = false;
  bool killing_ = false;
  std::uint64_t sent_by_ranks_ = 0;
  // These count looks rather than the clock, so a suspended job loses nothing.
  Duration lingered_{};
  Duration since_input_{};
  Duration since_work_{};
  // Sums over the filters, which change when one of them gets on.
  std::size_t unread_ = 0;
  std::uint64_t work_ = 0;
};

}  // namespace railmpi::launcher
