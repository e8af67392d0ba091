#include "collective/node/board.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/assert.hpp"
#include "transport/local.hpp"

namespace railmpi::collective {
namespace {

constexpr std::size_t kDeskSize = 4 * kKiB;

// Takes a line for writing, so that a later store need not wait for the readers to give it up.
void claim_line(const void* line) {
#ifdef __x86_64__
  asm("prefetchw %0" : : "m"(*static_cast<const char*>(line)));
#else
  __builtin_prefetch(line, 1);
#endif
}

// An alltoall has a piece for each member in each of the few rounds that are under way.
std::size_t capacity_for(int members, const Tunables& tunables) {
  return std::bit_ceil(std::max(tunables.board_size, members * kKiB));
}

}  // namespace

std::size_t Board::slots_for(int members) {
  return std::max<std::size_t>(128, std::bit_ceil(4 * static_cast<std::size_t>(members)));
}

std::size_t Board::size_for(int members, const Tunables& tunables) {
  return members * (kDeskSize + slots_for(members) * sizeof(Slot) + 2 * capacity_for(members, tunables));
}

Board::Board(MutableBytes memory, int members, int own, const Seat& seat, const Tunables& tunables)
    : memory_(memory.data()),
      own_(own),
      slot_mask_(slots_for(members) - 1),
      unread_(slots_for(members)),
      last_in_slot_(slots_for(members)),
      capacity_(capacity_for(members, tunables)),
      numbers_(members),
      fan_in_(tunables.board_fan_in) {
  RAILMPI_ASSERT(memory.size() >= size_for(members, tunables));
  std::iota(numbers_.begin(), numbers_.end(), 0);
  for (const int member : numbers_) {
    std::byte* start = memory.data() + member * (size_for(members, tunables) / members);
    auto* slots = reinterpret_cast<Slot*>(start + kDeskSize);
    members_.push_back({reinterpret_cast<Desk*>(start), slots,
                        reinterpret_cast<std::byte*>(slots + slots_for(members))});
  }
  self_ = members_[own];
  // A page lies in the NUMA domain of the first to touch it, who might otherwise be a reader.
  for (std::size_t slot = 0; slot <= slot_mask_; ++slot) self_.slots[slot].size = 0;
  for (std::size_t cell = 0; cell < kCells; ++cell)
    cells_.push_back(self_.ring + capacity_ + cell * cell_size());
  self_.desk->seat = seat;
  self_.desk->has_joined.store(true, std::memory_order_release);
}

bool Board::settle(std::vector<transport::LocalEndpoint*> doorbells) {
  std::vector<Place> places;
  for (const Member& member : members_) {
    if (!member.desk->has_joined.load(std::memory_order_acquire)) return false;
    places.push_back(member.desk->seat.place);
    crowded_ |= member.desk->seat.crowded;
  }
  doorbells_ = std::move(doorbells);
  // Where ranks take turns on a processor, each hop costs a turn of them all.
  const int fan_in = crowded_ ? size() : fan_in_;
  trees_.reserve(2);
  trees_.emplace_back(Tree::Order::kByRank, places, own_, fan_in);
  if (size() > fan_in) trees_.emplace_back(Tree::Order::kByPlace, places, own_, fan_in);
  return true;
}

bool Board::reserve_long(Piece& piece, bool is_given) {
  is_in_cell_ = is_given && !cells_.empty() && piece.size <= cell_size();
  if (is_in_cell_) {
    piece.data = cells_.back();
    cells_.pop_back();
    return true;
  }
  const std::size_t size = round_up(piece.size, kApart);
  RAILMPI_ASSERT(size <= reach_ && reach_ <= capacity_);
  const bool fits = (head_ & (capacity_ - 1)) + size <= reach_;
  const std::uint64_t start = fits ? head_ : round_up(head_, capacity_);
  while (reclaimed_ != posted_ &&
         start + size - unread_[reclaimed_ & slot_mask_].start > capacity_) {
    if (!reclaim(reclaimed_ + 1)) return false;
  }
  reserved_at_ = start;
  piece.data = self_.ring + (start & (capacity_ - 1));
  return true;
}

// A post may be found more than once.
void Board::receive_cell(std::uint64_t index, std::byte* cell) {
  if (std::ranges::find(received_, cell, &Received::cell) == received_.end())
    received_.push_back({index, cell});
}

void Board::keep_cells(std::uint64_t below) {
  std::erase_if(received_, [&](const Received& received) {
    if (received.index < below) cells_.push_back(received.cell);
    return received.index < below;
  });
}

void Board::note_post(std::uint64_t index, const Piece& piece, Members readers) {
  wake(readers);
  const bool is_in_ring = !is_short(piece) && !is_in_cell_;
  unread_[posted_ & slot_mask_] = {{pass_, index}, readers, is_in_ring ? reserved_at_ : head_};
  last_in_slot_[slot_of(index)] = ++posted_;
  if (is_in_ring) head_ = reserved_at_ + round_up(piece.size, kApart);
  const Slot& later = self_.slots[slot_of(index + 2 * phases_)];
  claim_line(&later);
  claim_line(&later.data.back());
}

// Says whether our first so many posts have all been read.
bool Board::reclaim(std::uint64_t posts) {
  for (; reclaimed_ < posts; ++reclaimed_) {
    const Unread& oldest = unread_[reclaimed_ & slot_mask_];
    for (const int reader : oldest.readers) {
      if (members_[reader].known <= oldest.stamp && !has_read(reader, oldest.stamp)) return false;
    }
  }
  return true;
}

bool Board::has_read(int member, Stamp stamp) {
  Member& reader = members_[member];
  reader.known = reader.read_progress();
  if (reader.known > stamp) return true;
  reader.desk->is_awaited.store(true, std::memory_order_release);
  obstacle_ = {member, true};
  return false;
}

void Board::wake(Members members) {
  if (doorbells_.empty()) return;
  for (const int member : members) {
    if (member != own_) doorbells_[member]->wake_if_asleep();
  }
}

}  // namespace railmpi::collective
