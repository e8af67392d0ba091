// The part of a message that is multicast at once, in numbered fragments.
//
// Anyone may join a group, so a datagram is a header and then a sealed fragment. The group's name
// chooses the key, and the rest of the header is the nonce, so no part of it can be changed.
#pragma once

#include <cstdint>

#include "base/crypto.hpp"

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
    std::uint64_t burst = 0;
    // Keeps nonces apart even in a program whose ranks disagree on it.
    std::uint32_t root = 0;
    std::uint32_t fragment = 0;
  };
  // What a datagram holds besides its fragment.
  static constexpr std::size_t kOverhead = sizeof(Header) + Cipher::kOverhead;

  enum class Verdict : std::uint8_t {
    kTaken,
    kNotNeeded,  // of this burst or an earlier one
    kEarly,      // of one that is yet to come
    kStray,
  };

  // Empty data have one fragment. All are missing at first.
  Burst(const Cipher& cipher, const Header& header, MutableBytes data, std::size_t fragment_size);

  std::uint32_t count() const { return count_; }
  Header header_of(std::uint32_t fragment) const;
  MutableBytes fragments(std::uint32_t first, std::uint32_t count) const;
  // What follows header_of(fragment). It lies in `room`.
  ByteView seal(std::uint32_t fragment, Bytes& room) const;

  // A forgery may zero a fragment that is missing.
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

  const Cipher* cipher_;
  Header header_;
  MutableBytes data_;
  std::size_t fragment_size_;
  std::uint32_t count_;
  Set missing_;
  bool has_passed_ = false;
};

}  // namespace railmpi::collective
