// Shared memory in which the ranks of a host post data for each other. A line has one writer, and
// where several readers share a cache, one transfer serves them all.
//
// The members go through the same passes, one after another. Within a pass, the algorithm gives
// each post an index that its writer and its readers both know. A member tells how far it has read,
// and a writer looks at that only when it runs out of room.
//
// A short post lies beside its flag, and a long one in the writer's ring. One that has a single
// reader goes in a cell instead, if the writer has one, and the reader keeps the cell for its
// answer. Its lines are then in the writer's cache, where a ring's must be taken back from readers.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/non_copyable.hpp"
#include "base/system/spin.hpp"
#include "collective/node/tree.hpp"
#include "config/tunables.hpp"

namespace railmpi::transport {
class LocalEndpoint;
}

namespace railmpi::collective {

// What a member tells the others when it joins.
struct Seat {
  Place place;
  // Its host has more ranks than processors.
  bool crowded = false;
};

// A post holds one piece of a stream of bytes.
struct Piece {
  std::size_t offset = 0;
  std::size_t size = 0;
  // Of the whole stream.
  std::size_t total = 0;
  // The offset does not tell, since a writer may leave parts out.
  bool is_last = false;
  std::byte* data = nullptr;

  std::size_t end() const { return offset + size; }
};

// One member's view. It does not own the memory.
class Board : NonCopyable {
  static constexpr std::atomic<bool> kNeverAsleep{false};

 public:
  // What has held a member up.
  struct Obstacle {
    int member = 0;
    // It waits for that member to read, and not to post.
    bool wants_room = false;
  };

  struct Doorbell {
    const std::atomic<bool>* is_asleep = &kNeverAsleep;
    transport::LocalEndpoint* endpoint = nullptr;
  };

  // Processors fetch lines in pairs.
  static constexpr std::size_t kApart = 2 * kCacheLine;

  static std::size_t size_for(int members, const Tunables&);
  // `memory` is all zeros at first, and aligned to a page.
  Board(MutableBytes memory, int members, int own, const Seat&, const Tunables&);
  // Once every member has had its turn to join: says whether all did. Nothing below comes before.
  // `doorbells` are the members', or none if no member ever sleeps.
  bool settle(std::span<const Doorbell> doorbells);

  int size() const { return static_cast<int>(numbers_.size()); }
  int own() const { return own_; }
  Members everyone() const { return numbers_; }
  Members only(int member) const { return {&numbers_[member], 1}; }
  const Tree& by_rank() const { return *by_rank_; }
  const Tree& by_place() const { return by_place_ ? *by_place_ : *by_rank_; }
  bool crowded() const { return crowded_; }
  // The room for one member's long posts.
  std::size_t capacity() const { return capacity_; }
  std::size_t cell_size() const { return cell_size_; }
  // Several of these fit the ring, and one stays in a core's cache between its two copies.
  std::size_t long_piece() const { return cell_size_ / 4; }

  // The pass has `phases` indices for each piece of its streams.
  // The ring starts over once it is filled to `reach`.
  [[gnu::always_inline]] void begin_pass(int phases, std::size_t reach) {
    // A reduction's function has thrown its way out of the last.
    if (is_in_pass_) [[unlikely]] {
      abandon_pass();
    }
    is_in_pass_ = true;
    first_slot_ += phases_;
    phases_ = phases;
    reach_ = reach;
  }
  void change_reach(std::size_t reach) { reach_ = reach; }
  // This member has read all that it will of the indices below this one.
  void acknowledge(std::uint64_t index) {
    if (!received_.empty()) keep_cells(index);
    publish_progress(pass_, index);
  }
  [[gnu::always_inline]] void end_pass() {
    is_in_pass_ = false;
    if (!received_.empty()) keep_cells(UINT64_MAX);
    publish_progress(++pass_, 0);
  }
  std::uint64_t pass() const { return pass_; }

  // Sets `piece.data`, or says that there is no room yet. The piece must then be posted at once.
  // `taker` is the one member that will read it, or negative if there is no such.
  [[gnu::always_inline]] bool reserve(std::uint64_t index, Piece& piece, int taker) {
    const std::size_t slot = slot_of(index);
    if (!is_read(last_in_slot_[slot])) return false;
    if (!is_short(piece)) return reserve_long(piece, taker);
    piece.data = self_.slots[slot].data.data();
    return true;
  }
  // `readers` must last as long as the board. It may name more than will read.
  [[gnu::always_inline]] void post(std::uint64_t index, const Piece& piece, Members readers) {
    Slot& slot = self_.slots[slot_of(index)];
    if (is_short(piece)) {
      slot.size = static_cast<std::uint32_t>(piece.size);
    } else {
      slot.size = Slot::kLong;
      slot.reference = {piece.offset,  piece.size,
                        piece.total,   static_cast<std::size_t>(piece.data - memory_),
                        piece.is_last, is_in_cell_};
    }
    slot.index.store(static_cast<std::uint32_t>(index), std::memory_order_release);
    slot.pass.store(pass_, std::memory_order_release);
    wake(readers);
    last_in_slot_[slot_of(index)] = {{pass_, index}, readers};
    if (!is_short(piece) && !is_in_cell_) note_ring_post(index, piece, readers);
    claim_slot(index + 2 * phases_, piece.total);
  }

  [[gnu::always_inline]] bool has_posted(int member, std::uint64_t index, std::size_t expected) {
    const Slot& slot = members_[member].slots[slot_of(index)];
    // Its second line then comes with the first, and not a miss later.
    if (fills_two_lines(expected)) __builtin_prefetch(&slot.data.back());
    if (holds(slot, index)) return true;
    obstacle_ = {member, false};
    awaited_ = index;
    return false;
  }
  // Once has_posted() has said so.
  [[gnu::always_inline]] Piece posted(int member, std::uint64_t index) {
    Member& writer = members_[member];
    // It has read all of the earlier passes.
    writer.known = {pass_, 0};
    Slot& slot = writer.slots[slot_of(index)];
    if (slot.size != Slot::kLong) return {0, slot.size, slot.size, true, slot.data.data()};
    const Slot::Reference& far = slot.reference;
    if (far.is_in_cell && member != own_) receive_cell(member, index, memory_ + far.place);
    return {far.offset, far.size, far.total, far.is_last, memory_ + far.place};
  }
  // The same, for the length of its stream alone. That does not count as reading it.
  std::size_t total_posted(int member, std::uint64_t index) const {
    const Slot& slot = members_[member].slots[slot_of(index)];
    return slot.size != Slot::kLong ? slot.size : slot.reference.total;
  }
  [[gnu::always_inline]] bool find(int member, std::uint64_t index, Piece& piece) {
    if (!has_posted(member, index, sizeof Slot::data)) return false;
    piece = posted(member, index);
    if (!piece.is_last) __builtin_prefetch(&members_[member].slots[slot_of(index + phases_)]);
    return true;
  }
  // After a wait. Those who are waiting in turn have taken the flag of this member's next pass,
  // and it can be on its way back while the program runs. That pass may well be as long.
  [[gnu::always_inline]] void claim_next_flag(std::size_t total) { claim_slot(phases_, total); }
  // Whether it lies beside its flag.
  static bool is_short(const Piece& piece) {
    return piece.total <= sizeof Slot::data && piece.size == piece.total;
  }
  // Some of a piece, by its offset in the stream.
  static const std::byte* read(const Piece& piece, std::size_t offset, std::size_t /*size*/) {
    return piece.data + (offset - piece.offset);
  }

  // These two are for after reserve() or find() has said no.
  Obstacle obstacle() const { return obstacle_; }
  [[gnu::always_inline]] bool is_worth_another_try() const {
    const Member& other = members_[obstacle_.member];
    if (obstacle_.wants_room) return other.read_progress() != other.known;
    return holds(other.slots[slot_of(awaited_)], awaited_);
  }

 private:
  struct Stamp {
    std::uint64_t pass = 0;
    std::uint64_t index = 0;

    auto operator<=>(const Stamp&) const = default;
  };

  // A flag, with a short stream beside it.
  struct alignas(kApart) Slot {
    static constexpr std::uint32_t kLong = UINT32_MAX;
    static constexpr std::size_t kInFirstLine = kCacheLine - 16;
    struct Reference {
      std::size_t offset, size, total, place;
      bool is_last, is_in_cell;
    };

    std::atomic<std::uint64_t> pass;
    std::atomic<std::uint32_t> index;
    std::uint32_t size;
    union {
      std::array<std::byte, kApart - 16> data;
      Reference reference;
    };
  };

  struct Desk {
    Seat seat;
    std::atomic<bool> has_joined;
    // The first post that the member may still read.
    alignas(kApart) std::atomic<std::uint64_t> pass;
    std::atomic<std::uint64_t> index;
    // Some writer waits for those to change, and may go to sleep.
    alignas(kApart) std::atomic<bool> is_awaited;
  };

  struct Member {
    // It may be too low, or have a later pass's index once this pass is over.
    Stamp read_progress() const {
      const std::uint64_t pass = desk->pass.load(std::memory_order_acquire);
      return {pass, desk->index.load(std::memory_order_acquire)};
    }

    Desk* desk = nullptr;
    Slot* slots = nullptr;
    std::byte* ring = nullptr;
    // Its progress, when it was last looked at.
    Stamp known{};
    Doorbell doorbell{};
  };

  // One of ours that may not have been read yet.
  struct Unread {
    Stamp stamp;
    Members readers;
  };

  struct InRing : Unread {
    std::uint64_t start = 0;
  };

  // One that we will keep when we have read the post of that index.
  struct Received {
    int member;
    std::uint64_t index;
    std::byte* cell;
  };

  // What each member starts with. Each is half as large as its ring, though few are ever filled.
  static constexpr std::size_t kCells = 8;
  // The memory of a member's ring and cells together.
  static constexpr std::size_t kRingsOfMemory = 1 + kCells / 2;

  static std::size_t slots_for(int members);
  std::size_t slot_of(std::uint64_t index) const { return (first_slot_ + index) & slot_mask_; }
  [[gnu::always_inline]] bool holds(const Slot& slot, std::uint64_t index) const {
    return slot.pass.load(std::memory_order_acquire) == pass_ &&
           slot.index.load(std::memory_order_acquire) == static_cast<std::uint32_t>(index);
  }
  // The request is cleared first, so a writer that loses it sees progress and asks again. One that
  // comes between that and the stores is answered too.
  [[gnu::always_inline]] void publish_progress(std::uint64_t pass, std::uint64_t index) {
    Desk& desk = *self_.desk;
    const bool is_awaited = desk.is_awaited.load(std::memory_order_relaxed) &&
                            desk.is_awaited.exchange(false, std::memory_order_acq_rel);
    desk.index.store(index, std::memory_order_release);
    desk.pass.store(pass, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (is_awaited || desk.is_awaited.load(std::memory_order_relaxed)) [[unlikely]] {
      wake_everyone();
    }
  }
  static bool fills_two_lines(std::size_t total) {
    return total > Slot::kInFirstLine && total <= sizeof Slot::data;
  }
  [[gnu::always_inline]] void claim_slot(std::uint64_t index, std::size_t total) {
    const Slot& slot = self_.slots[slot_of(index)];
    claim_line(&slot);
    if (fills_two_lines(total)) claim_line(&slot.data.back());
  }
  [[gnu::always_inline]] bool is_read(const Unread& post) {
    return post.stamp.pass < all_are_in_ || ask_readers(post);
  }
  [[gnu::always_inline]] void wake(Members members) {
    for (const int member : members) {
      const Doorbell& doorbell = members_[member].doorbell;
      if (doorbell.is_asleep->load(std::memory_order_relaxed)) [[unlikely]] {
        ring(doorbell);
      }
    }
  }
  void wake_everyone();
  static void ring(const Doorbell&);
  [[gnu::cold]] void abandon_pass();
  bool ask_readers(const Unread&);
  void note_ring_post(std::uint64_t index, const Piece&, Members readers);
  bool reserve_long(Piece&, int taker);
  void receive_cell(int member, std::uint64_t index, std::byte* cell);
  void keep_cells(std::uint64_t below);

  std::byte* memory_;
  std::vector<Member> members_;
  Member self_;
  int own_;
  std::uint64_t pass_ = 1;
  bool is_in_pass_ = false;
  std::uint64_t first_slot_ = 0;
  std::size_t slot_mask_;
  std::uint64_t phases_ = 0;
  Obstacle obstacle_;
  std::uint64_t awaited_ = 0;

  // Every member has reached this pass.
  std::uint64_t all_are_in_ = 1;
  std::vector<Unread> last_in_slot_;
  std::deque<InRing> in_ring_;
  // Places in the ring count on from one lap to the next.
  std::uint64_t head_ = 0;
  std::uint64_t reserved_at_ = 0;
  std::size_t capacity_;
  std::size_t cell_size_;
  std::size_t reach_ = 0;
  // The last pass that used the ring, and how much of it.
  std::uint64_t ring_pass_ = 0;
  std::size_t ring_pass_size_ = 0;
  // A cell stays between two members, since each process that comes to it takes page faults.
  std::vector<std::byte*> unused_cells_;
  // By the other member. The last to be read is the first to be used.
  std::vector<std::vector<std::byte*>> cells_;
  std::vector<Received> received_;
  // Of the long piece that was last reserved.
  bool is_in_cell_ = false;

  std::vector<int> numbers_;
  std::optional<Tree> by_rank_;
  // Only where it can differ.
  std::optional<Tree> by_place_;
  int fan_in_;
  int crowded_fan_in_;
  bool crowded_ = false;
};

}  // namespace railmpi::collective
