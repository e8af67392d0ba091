// The layout of shared memory: one inbox for each rank of the host. All zeros is an empty inbox.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "base/bytes.hpp"
#include "transport/shm/doorbell.hpp"

namespace railmpi::transport::shm {

inline constexpr std::uint32_t kCellsPerRing = 256;
inline constexpr std::uint32_t kDataPerRing = 256 * kKiB;
inline constexpr std::size_t kMaxFrameSize = 32 * kKiB + 64;
inline constexpr std::size_t kPrivateRings = 8;
// Processors fetch cache lines in pairs, so words with different writers sit this far apart.
inline constexpr std::size_t kApart = 2 * kCacheLine;

// One frame, or the notice of one that is too large and lies in the ring's data. Payload never
// lands where a stamp is read, so nobody has to clear anything.
struct alignas(kCacheLine) Cell {
  // Written last: the ring's count of cells, this one included.
  std::atomic<std::uint32_t> stamp;
  std::uint16_t sender;
  std::uint16_t size;
  std::array<std::byte, kCacheLine - 8> frame;
};

// A position in a ring, as counts that wrap around.
struct alignas(8) Cursor {
  std::uint32_t cells = 0;
  std::uint32_t data = 0;

  static bool fits_in_cell(std::size_t size) { return size <= sizeof(Cell::frame); }

  // Writer and reader both work out where a frame lies, so no offset has to be sent or trusted.
  Cursor after(std::size_t size) const {
    if (fits_in_cell(size)) [[likely]] {
      return {cells + 1, data};
    }
    const auto length = static_cast<std::uint32_t>(round_up(size, kCacheLine));
    const std::uint32_t until_wrap = kDataPerRing - data % kDataPerRing;
    return {cells + 1, data + (length > until_wrap ? until_wrap : 0) + length};
  }

  bool within_a_lap_of(Cursor released) const {
    return cells - released.cells <= kCellsPerRing && data - released.data <= kDataPerRing;
  }
};

struct Ring {
  // Used only in the shared queue. A private ring's one writer keeps its cursor to itself.
  alignas(kApart) std::atomic<Cursor> claimed;
  alignas(kApart) std::atomic<Cursor> released;
  alignas(kApart) std::array<Cell, kCellsPerRing> cells;
  std::array<std::byte, kDataPerRing> data;

  Cell& cell_after(Cursor cursor) { return cells[cursor.cells % kCellsPerRing]; }
  Cell& cell_before(Cursor end) { return cells[(end.cells - 1) % kCellsPerRing]; }

  std::byte* frame_before(Cursor end, std::size_t size) {
    if (Cursor::fits_in_cell(size)) [[likely]] {
      return cell_before(end).frame.data();
    }
    return &data[(end.data - round_up(size, kCacheLine)) % kDataPerRing];
  }
};

// The owner writes this before its first frame and its first sleep.
struct Owner {
  Doorbell::Address doorbell;
  pid_t process;
  // Finding `proof` at `proof_address` shows that `process` means the same here, which it does
  // not across PID namespaces.
  std::uint64_t proof_address;
  std::uint64_t proof;
};

struct Inbox {
  Owner owner;
  std::atomic<bool> asleep;
  alignas(kApart) std::atomic<std::uint32_t> rings_taken;
  // The ticket for part of a large copy that the owner offers to the sender, or zero.
  alignas(kApart) std::atomic<std::uint32_t> offer;
  Ring queue;
  std::array<Ring, kPrivateRings> rings;
};

static_assert(sizeof(Cell) == kCacheLine);
static_assert(std::atomic<Cursor>::is_always_lock_free);

}  // namespace railmpi::transport::shm
