#include "collective/node/flag_exchange.hpp"

#include "collective/collectives.hpp"
#include "datatype/types/constructors.hpp"
#include "engine/engine.hpp"

namespace railmpi::collective {

using transport::shm::Notice;

namespace {

constexpr std::uint64_t kNoBoard = UINT64_MAX;

std::uint64_t take_board(const transport::shm::Link& own, int readers) {
  for (std::size_t number = 0; number < transport::shm::kBoardsPerRank; ++number) {
    transport::shm::Board& board = own.board(number);
    if (board.readers.load(std::memory_order_acquire) != 0) continue;
    board.readers.store(readers, std::memory_order_relaxed);
    for (Notice& notice : board.notices) notice.serial.store(0, std::memory_order_relaxed);
    return number;
  }
  return kNoBoard;
}

}  // namespace

// Each rank leaves for itself, since a slow one may have yet to read the last notices.
RoundTable::~RoundTable() {
  if (memory_.expired()) return;
  for (const Seat& seat : seats_) seat.board->readers.fetch_sub(1, std::memory_order_release);
}

bool RoundTable::try_seat(Team& team, SchedulePool& pool) {
  if (++calls_ <= kCallsBeforeSeating) return false;
  if (team.inter() || !team.in_shared_memory || team.size() < 2 || team.size() > kMostSeats)
    return false;

  const transport::shm::Link& self = team.engine->link_to((*team.local)[team.rank]);
  const std::uint64_t own = take_board(self, team.size());
  std::vector<std::uint64_t> boards(team.size());
  const datatype::TypePtr type = datatype::make_predefined(datatype::Predefined::kUint64T);
  pool.run(team, [&](Schedule& schedule) {
    allgather(schedule, Buffer::of(bytes_of(own)), {boards.data(), 1, *type});
  });
  if (std::ranges::max(boards) == kNoBoard) {
    if (own != kNoBoard) self.board(own).readers.store(0, std::memory_order_relaxed);
    return false;
  }
  memory_ = team.engine->shared_memory_lifetime();
  for (int rank = 0; rank < team.size(); ++rank) {
    transport::shm::Link& link = team.engine->link_to((*team.local)[rank]);
    seats_.push_back({&link.board(boards[rank]), &link});
  }
  return true;
}

// A rank that has seen everyone's notice knows that all have read the one before.
void RoundTable::meet(const Team& team, ByteView value) {
  Notice& own = seats_[team.rank].board->notices[++serial_ % 2];
  copy_bytes(own.contents.data(), value.data(), value.size());
  own.size = static_cast<std::uint32_t>(value.size());
  own.serial.store(serial_, std::memory_order_release);
  const int size = static_cast<int>(seats_.size());
  for (int rank = 0; rank < size; ++rank) {
    if (rank != team.rank) seats_[rank].link->wake_reader_if_asleep();
  }

  // The last to come would otherwise never poll.
  team.engine->progress();
  int awaited = 0;
  team.engine->wait_until(
      [&] {
        while (awaited < size &&
               notice_of(awaited).serial.load(std::memory_order_acquire) == serial_) {
          ++awaited;
        }
        return awaited == size;
      },
      [&](engine::Wants& wants) {
        if (awaited == size) return;
        const bool has_come = notice_of(awaited).serial.load(std::memory_order_acquire) == serial_;
        wants.push_back(
            {engine::Want::Kind::kReceive, {team.context, awaited, 0}, 0, value.size(), has_come});
      });
}

void RoundTable::barrier(const Team& team) { meet(team, {}); }

void RoundTable::allreduce(const Team& team, const datatype::Reduction& reduction, ByteView in,
                           std::byte* out) {
  meet(team, in);
  const int size = static_cast<int>(seats_.size());
  // Copies, which are aligned for any type and which a function of the program's may write to.
  alignas(kCacheLine) std::array<std::array<std::byte, kCacheLine>, kMostSeats> values;
  const int corners = static_cast<int>(std::bit_floor(seats_.size()));
  const int pairs = size - corners;
  for (int rank = 0; rank < size; ++rank) {
    const Notice& notice = notice_of(rank);
    if (notice.size != in.size()) fail_for_mismatch(rank, notice.size, in.size());
    std::memcpy(values[rank].data(), notice.contents.data(), Notice::kLargest);
  }
  const auto absorb = [&](int left, int right) {
    reduction.combine(values[left].data(), values[right].data(), values[left].data(), in.size());
  };
  // As in a Hypercube: the first few ranks pair up, and then corners merge with their neighbours.
  const auto rank_at = [&](int corner) { return corner + std::min(corner, pairs); };
  for (int pair = 0; pair < pairs; ++pair) absorb(2 * pair, 2 * pair + 1);
  for (int width = 1; width < corners; width *= 2) {
    for (int corner = 0; corner < corners; corner += 2 * width)
      absorb(rank_at(corner), rank_at(corner + width));
  }
  copy_bytes(out, values[0].data(), in.size());
}

}  // namespace railmpi::collective
