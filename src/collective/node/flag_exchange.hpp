// The blocking barrier and short allreduce of a few ranks that share memory. Each posts its value
// on a pair and reads the others', so there is one hop, no matching, and one cache line for each
// rank.
#pragma once

#include "collective/schedule/schedule.hpp"
#include "transport/shm/sender.hpp"

namespace railmpi::collective {

class FlagExchange : NonCopyable {
 public:
  // Beyond this, reading every pair costs more than a second hop.
  static constexpr int kMostMembers = 8;

  ~FlagExchange();

  // Every rank asks at each such collective, and all get the same answer. `pool` serves to agree on
  // the pairs, once the team has proved busy.
  [[gnu::always_inline]] bool is_ready(Team& team, SchedulePool& pool, std::size_t size) {
    if (size > transport::shm::Flag::kLargest) return false;
    return !members_.empty() || (calls_ <= kCallsBeforeSetup && try_member(team, pool));
  }

  void barrier(const Team& team);
  // Gives the bits that the schedule would. `in` may be `out`.
  void allreduce(const Team& team, const datatype::Reduction& reduction, ByteView in,
                 std::byte* out);

 private:
  static constexpr int kCallsBeforeSetup = 16;

  struct Member {
    transport::shm::FlagPair* pair;
    transport::shm::Sender* link;
  };

  bool try_member(Team& team, SchedulePool& pool);
  const transport::shm::Flag& flag_of(int rank) const {
    return members_[rank].pair->flags[serial_ % 2];
  }
  void meet(const Team& team, ByteView value);

  std::vector<Member> members_;
  // A communicator may outlive the engine.
  std::weak_ptr<const void> memory_;
  std::uint32_t serial_ = 0;
  int calls_ = 0;
};

}  // namespace railmpi::collective
