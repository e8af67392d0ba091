// Lets the two ends of a large message within a host share the work of moving it, with no frames.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "base/assert.hpp"
#include "base/bytes.hpp"

namespace railmpi::transport {

// It lies in shared memory, and starts as zeros. Its owner offers a number of bytes under a ticket,
// and each end then claims the last piece that is left whenever it is ready to move one.
class Offers {
 public:
  // Never zero. One whose place has gone to a later ticket has nothing left to claim.
  using Ticket = std::uint32_t;
  struct Piece {
    std::size_t offset = 0;
    std::size_t size = 0;

    // The end of the first `size` bytes. It starts at a multiple of kUnit.
    static Piece last_of(std::size_t size, std::size_t most) {
      RAILMPI_ASSERT(most >= kUnit);
      const std::size_t start = size <= most ? 0 : round_up(size - most, kUnit);
      return {start, size - start};
    }
    std::size_t end() const { return offset + size; }
  };

  static constexpr std::size_t kPlaces = 256;
  static constexpr std::size_t kUnit = kKiB;
  static constexpr std::size_t kLargest = kUnit * UINT32_MAX;

  static std::size_t place_of(Ticket ticket) { return ticket % kPlaces; }

  // These two are the owner's.
  void open(Ticket ticket) { word_of(ticket).store({ticket, 0}, std::memory_order_relaxed); }
  void close(Ticket ticket) { word_of(ticket).store({}, std::memory_order_relaxed); }

  // For an offer of `size` bytes.
  bool is_spent(Ticket ticket, std::size_t size) {
    return word_of(ticket).load(std::memory_order_relaxed).is_spent(ticket, size);
  }
  // Empty if nothing is left. `most` is at least kUnit.
  Piece claim(Ticket ticket, std::size_t size, std::size_t most) {
    Word seen = word_of(ticket).load(std::memory_order_relaxed);
    while (!seen.is_spent(ticket, size)) {
      const std::size_t all = round_up(size, kUnit);
      const Piece piece = Piece::last_of(std::min(size, all - seen.units * kUnit), most);
      const auto units = static_cast<std::uint32_t>((all - piece.offset) / kUnit);
      if (word_of(ticket).compare_exchange_weak(seen, {ticket, units}, std::memory_order_relaxed))
        return piece;
    }
    return {};
  }

 private:
  struct alignas(8) Word {
    Ticket ticket;
    // Those that are claimed.
    std::uint32_t units;

    bool is_spent(Ticket of, std::size_t size) const {
      return ticket != of || units * kUnit >= size;
    }
  };
  struct alignas(kCacheLine) Place {
    std::atomic<Word> word;
  };
  static_assert(std::atomic<Word>::is_always_lock_free);

  std::atomic<Word>& word_of(Ticket ticket) { return places_[place_of(ticket)].word; }

  std::array<Place, kPlaces> places_;
};

}  // namespace railmpi::transport
