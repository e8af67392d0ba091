// The part of a message that is multicast at once, in numbered fragments.
#pragma once

#include <cstdint>

#include "base/bytes.hpp"

namespace railmpi::collective {

class Burst {
 public:
  // A bit for each fragment.
  using Set = std::uint64_t;
  static constexpr std::size_t kMostFragments = 64;

  struct Header {
    // Random, so it tells a communicator from all others that share its address.
    std::uint64_t group = 0;
    std::uint64_t message_size = 0;
    std::uint32_t burst = 0;
    std::uint32_t fragment = 0;
  };

  enum class Verdict : std::uint8_t {
    kTaken,
    kNotNeeded,  // of this burst or an earlier one
    kEarly,      // of one that is yet to come
    kStray,
  };

  // Empty data have one fragment. All are missing at first.
  Burst(const Header& header, MutableBytes data, std::size_t fragment_size);

  std::uint32_t count() const { return count_; }
  Header header_of(std::uint32_t fragment) const;
  MutableBytes fragments(std::uint32_t first, std::uint32_t count) const;

  Verdict take(ByteView datagram);
  Set missing() const { return missing_; }
  void set_complete() { missing_ = 0; }
  // The last fragment has come, or a later burst, so those that are missing are lost.
  bool has_passed() const { return has_passed_; }

  // Calls `visit` with the data of each run of consecutive fragments in the set.
  template <typename Visit>
  void for_each_run(Set set, Visit&& visit) const {
    for (set &= all(); set != 0; set &= set + (set & -set)) {
      const int first = std::countr_zero(set);
      visit(fragments(first, std::countr_one(set >> first)));
    }
  }

 private:
  Set all() const { return ~Set{0} >> (kMostFragments - count_); }

  Header header_;
  MutableBytes data_;
  std::size_t fragment_size_;
  std::uint32_t count_;
  Set missing_;
  bool has_passed_ = false;
};

}  // namespace railmpi::collective
