// Names of processes, and the proof that one belongs to a job.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>

namespace railmpi {

struct PeerName {
  std::uint32_t job = 0;
  std::uint32_t rank = 0;

  auto operator<=>(const PeerName&) const = default;
};

class Secret {
 public:
  static Secret random();

  // Takes the same time wherever the two differ.
  bool operator==(const Secret& other) const;

 private:
  std::array<std::byte, 16> bytes_{};
};

std::uint64_t random_number();

}  // namespace railmpi
