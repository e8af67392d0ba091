// The blocking barrier and short allreduce of a few ranks that share memory. Each posts its value
// on a board and reads the others', so there is one hop, no matching, and one cache line for each
// rank.
#pragma once

#include "collective/schedule/schedule.hpp"
#include "transport/shm/sender.hpp"

namespace railmpi::collective {

class RoundTable : Pinned {
 public:
  // Beyond this, reading every board costs more than a second hop.
  static constexpr int kMostSeats = 8;

  ~RoundTable();

  // Every rank asks at each such collective, and all get the same answer. `pool` serves to agree on
  // the boards, once the team has proved busy.
  [[gnu::always_inline]] bool is_ready(Team& team, SchedulePool& pool, std::size_t size) {
    if (size > transport::shm::Notice::kLargest) return false;
    return !seats_.empty() || (calls_ <= kCallsBeforeSeating && try_seat(team, pool));
  }

  void barrier(const Team& team);
  // Gives the bits that the schedule would. `in` may be `out`.
  void allreduce(const Team& team, const datatype::Reduction& reduction, ByteView in,
                 std::byte* out);

 private:
  static constexpr int kCallsBeforeSeating = 16;

  struct Seat {
    transport::shm::Board* board;
    transport::shm::Link* link;
  };

  bool try_seat(Team& team, SchedulePool& pool);
  const transport::shm::Notice& notice_of(int rank) const {
    return seats_[rank].board->notices[serial_ % 2];
  }
  void meet(const Team& team, ByteView value);

  std::vector<Seat> seats_;
  // A communicator may outlive the engine.
  std::weak_ptr<const void> memory_;
  std::uint32_t serial_ = 0;
  int calls_ = 0;
};

}  // namespace railmpi::collective
