// A broadcast's receivers may have more room than its root has data, and so expect another
// algorithm. So a long broadcast begins as a short one does, with this in place of the data.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "datatype/pack/buffer.hpp"

namespace railmpi::collective {

struct Announcement {
  // What the data are too long for.
  enum class Kind : std::uint8_t { kPastBinomial, kPastMulticast };
  using Mark = std::array<std::uint64_t, 2>;

  static Announcement of(Kind kind, std::size_t size) {
    return {.size = std::bit_cast<decltype(Announcement::size)>(size), .kind = kind};
  }
  // Only a message that has left room unfilled is looked at, so the data of a broadcast whose
  // counts agree are never taken for one.
  static std::optional<Announcement> in(const datatype::Buffer& room, std::size_t received) {
    if (received != sizeof(Announcement)) return std::nullopt;
    Announcement found;
    room.pack(0, room_of(found));
    return found.mark == Announcement().mark ? std::optional(found) : std::nullopt;
  }
  std::size_t announced() const { return std::bit_cast<std::size_t>(size); }

  std::array<std::byte, sizeof(Mark)> mark =
      std::bit_cast<decltype(mark)>(Mark{0x9d2c'71e8'b4f3'065a, 0xe61b'8a47'3fd0'c295});
  std::array<std::byte, sizeof(std::size_t)> size{};
  Kind kind{};
};

}  // namespace railmpi::collective
