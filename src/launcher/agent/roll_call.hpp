// An agent's round of asking its ranks what they are doing.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "base/non_copyable.hpp"
#include "inspect/rank_status.hpp"
#include "inspect/report.hpp"
#include "launcher/protocol.hpp"

namespace railmpi::launcher {

// A rank answers unless it is inside a call that does not poll, such as a long reduction.
inline constexpr Duration kRankPatience = std::chrono::seconds(2);

// By a signal or by a debugger.
bool is_stopped(pid_t process);

// Sends one Event::kRoll, when the awaited ranks have answered or their time is up.
class RollCall : NonCopyable {
 public:
  // `finalized` is the traffic of the programs that are over.
  RollCall(EventLoop& loop, std::uint64_t number, inspect::Report finalized, SendEvent send);

  std::uint64_t number() const { return number_; }
  bool awaits(int rank) const { return awaited_.contains(rank); }
  bool is_over() const { return !timer_.running(); }

  // A rank that is entered as kSilent is awaited.
  void enter(int rank, pid_t process, inspect::RankStatus::State state);
  void all_entered();
  void take_answer(int rank, ByteReader answer);

 private:
  void conclude();

  std::uint64_t number_;
  inspect::Report traffic_;
  SendEvent send_;
  std::map<int, inspect::RankStatus> ranks_;
  std::set<int> awaited_;
  Timer timer_;
};

}  // namespace railmpi::launcher
