#include "collective/node/board.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/assert.hpp"
#include "transport/local.hpp"

namespace railmpi::collective {
namespace {

constexpr std::size_t kDeskSize = 4 * kKiB;
// A pass starts the ring over once this much and a pass like the last lie behind it, or if such a
// pass would not fit. So posts touch few pages, and a repeated collective the same ones.
constexpr std::size_t kLeastLap = 64 * kKiB;

// An alltoall has a piece for each member in each of the few rounds that are under way.
std::size_t capacity_for(int members, const Tunables& tunables) {
  return std::bit_ceil(std::max(tunables.board_size, members * kKiB));
}

}  // namespace

std::size_t Board::slots_for(int members) {
  return std::max<std::size_t>(128, std::bit_ceil(4 * static_cast<std::size_t>(members)));
}

std::size_t Board::size_for(int members, const Tunables& tunables) {
  return members * (kDeskSize + slots_for(members) * sizeof(Slot) +
                    kRingsOfMemory * capacity_for(members, tunables));
}

Board::Board(MutableBytes memory, int members, int own, const Seat& seat, const Tunables& tunables)
    : memory_(memory.data()),
      own_(own),
      slot_mask_(slots_for(members) - 1),
      last_in_slot_(slots_for(members)),
      capacity_(capacity_for(members, tunables)),
      cell_size_(capacity_ / 2),
      cells_(members),
      numbers_(members),
      fan_in_(tunables.board_fan_in),
      crowded_fan_in_(tunables.board_crowded_fan_in) {
  RAILMPI_ASSERT(memory.size() >= size_for(members, tunables));
  std::iota(numbers_.begin(), numbers_.end(), 0);
  // The flags lie together, since every process needs a page table for each 2 MiB that it touches.
  const std::size_t front = kDeskSize + slots_for(members) * sizeof(Slot);
  for (const int member : numbers_) {
    std::byte* desk = memory.data() + member * front;
    members_.push_back({reinterpret_cast<Desk*>(desk), reinterpret_cast<Slot*>(desk + kDeskSize),
                        memory.data() + members * front + member * (kRingsOfMemory * capacity_)});
  }
  self_ = members_[own];
  // A page lies in the NUMA domain of the first to touch it, who might otherwise be a reader.
  for (std::size_t slot = 0; slot <= slot_mask_; ++slot) self_.slots[slot].size = 0;
  for (std::size_t cell = 0; cell < kCells; ++cell)
    unused_cells_.push_back(self_.ring + capacity_ + cell * cell_size());
  self_.desk->seat = seat;
  self_.desk->has_joined.store(true, std::memory_order_release);
}

bool Board::settle(std::span<const Doorbell> doorbells) {
  std::vector<Place> places;
  for (const Member& member : members_) {
    if (!member.desk->has_joined.load(std::memory_order_acquire)) return false;
    places.push_back(member.desk->seat.place);
    crowded_ |= member.desk->seat.crowded;
  }
  for (int member = 0; member < std::ssize(doorbells); ++member) {
    if (member != own_) members_[member].doorbell = doorbells[member];
  }
  // Where ranks take turns on a processor, nothing stays in its cache, so the ring gets room from
  // the cells.
  if (crowded_) {
    unused_cells_.clear();
    capacity_ *= 2;
  }
  // Each hop then costs a turn of them all.
  const int fan_in = crowded_ ? crowded_fan_in_ : fan_in_;
  by_rank_.emplace(Tree::Order::kByRank, places, own_, fan_in);
  if (size() > fan_in) by_place_.emplace(Tree::Order::kByPlace, places, own_, fan_in);
  return true;
}

bool Board::reserve_long(Piece& piece, int taker) {
  is_in_cell_ = false;
  if (taker >= 0 && piece.size <= cell_size()) {
    std::vector<std::byte*>& cells = cells_[taker].empty() ? unused_cells_ : cells_[taker];
    is_in_cell_ = !cells.empty();
    if (is_in_cell_) {
      piece.data = cells.back();
      cells.pop_back();
      return true;
    }
  }
  const std::size_t size = round_up(piece.size, kApart);
  RAILMPI_ASSERT(size <= reach_ && reach_ <= capacity_);
  if (std::exchange(ring_pass_, pass_) != pass_) {
    const std::size_t last = std::exchange(ring_pass_size_, 0);
    const std::size_t used = head_ & (capacity_ - 1);
    if (used > kLeastLap + last || used + last > reach_) head_ = round_up(head_, capacity_);
  }
  const bool fits = (head_ & (capacity_ - 1)) + size <= reach_;
  const std::uint64_t start = fits ? head_ : round_up(head_, capacity_);
  for (; !in_ring_.empty() && start + size - in_ring_.front().start > capacity_;
       in_ring_.pop_front()) {
    if (!is_read(in_ring_.front())) return false;
  }
  reserved_at_ = start;
  piece.data = self_.ring + (start & (capacity_ - 1));
  return true;
}

// A post may be found more than once.
void Board::receive_cell(int member, std::uint64_t index, std::byte* cell) {
  if (std::ranges::find(received_, cell, &Received::cell) == received_.end())
    received_.push_back({member, index, cell});
}

void Board::keep_cells(std::uint64_t below) {
  std::erase_if(received_, [&](const Received& received) {
    if (received.index < below) cells_[received.member].push_back(received.cell);
    return received.index < below;
  });
}

void Board::note_ring_post(std::uint64_t index, const Piece& piece, Members readers) {
  if (piece.size == 0) return;
  in_ring_.push_back({{{pass_, index}, readers}, reserved_at_});
  head_ = reserved_at_ + round_up(piece.size, kApart);
  ring_pass_size_ += piece.size;
}

bool Board::ask_readers(const Unread& post) {
  members_[own_].known = self_.read_progress();
  for (const int member : post.readers) {
    Member& reader = members_[member];
    if (reader.known <= post.stamp) reader.known = reader.read_progress();
    if (reader.known > post.stamp) continue;
    reader.desk->is_awaited.store(true, std::memory_order_release);
    obstacle_ = {member, true};
    return false;
  }
  // To know that spares the next posts this loop. It is not worth a longer one.
  if (std::ssize(post.readers) + 1 >= size())
    all_are_in_ = std::ranges::min(members_, {}, &Member::known).known.pass;
  return true;
}

void Board::abandon_pass() { end_pass(); }

void Board::wake_everyone() { wake(everyone()); }

void Board::ring(const Doorbell& doorbell) { doorbell.endpoint->wake_if_asleep(); }

}  // namespace railmpi::collective
