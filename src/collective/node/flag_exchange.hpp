// The blocking barrier and short allreduce of a few ranks that share memory. Each stores its value
// in a flag and reads the others', so there is one hop, no matching, and one cache line for each
// rank.
#pragma once

#include "collective/node/flags.hpp"
#include "collective/schedule/schedule.hpp"

namespace railmpi::collective {

class FlagExchange : NonCopyable {
 public:
  ~FlagExchange();

  // Every rank asks at each such collective, and all get the same answer. `pool` serves to agree on
  // the pairs, once the team has proved busy.
  [[gnu::always_inline]] bool is_ready(Team& team, SchedulePool& pool, std::size_t size) {
    if (size > Flag::kLargest) return false;
    return !members_.empty() || (calls_ <= kCallsBeforeSetup && try_set_up(team, pool));
  }

  void barrier(const Team& team);
  // Gives the bits that the schedule would. `in` may be `out`.
  void allreduce(const Team& team, const datatype::Reduction& reduction, ByteView in,
                 std::byte* out);

 private:
  static constexpr int kCallsBeforeSetup = 16;
  // The range of the tunable flag-exchange-ranks.
  static constexpr int kMostMembers = 64;

  struct Member {
    // It keeps the memory mapped, since a communicator may outlive the engine.
    std::shared_ptr<FlagPair> pair;
    transport::LocalEndpoint* endpoint;
  };

  bool try_set_up(Team& team, SchedulePool& pool);
  const Flag& flag_of(int rank) const { return members_[rank].pair->flags[serial_ % 2]; }
  void meet(const Team& team, ByteView value);

  std::vector<Member> members_;
  std::uint32_t serial_ = 0;
  int calls_ = 0;
};

}  // namespace railmpi::collective
