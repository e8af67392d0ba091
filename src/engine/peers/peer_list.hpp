#pragma once

#include <algorithm>
#include <vector>

#include "engine/request.hpp"

namespace railmpi::engine {

// Maps the ranks of a group to peers. A run of consecutive peers takes no memory per rank.
class PeerList {
 public:
  PeerList() = default;
  PeerList(PeerId first, int size) : first_(first), size_(size) {}
  explicit PeerList(std::vector<PeerId> peers) : size_(static_cast<int>(peers.size())) {
    if (!peers.empty()) first_ = peers.front();
    for (std::size_t rank = 0; rank < peers.size(); ++rank) {
      if (peers[rank] == first_ + rank) continue;
      scattered_ = std::move(peers);
      break;
    }
  }

  void push_back(PeerId peer) {
    if (size_ == 0) first_ = peer;
    if (!scattered_.empty() || peer != first_ + size_) push_back_scattered(peer);
    ++size_;
  }

  bool consecutive() const { return scattered_.empty(); }
  int size() const { return size_; }
  PeerId operator[](int rank) const {
    return scattered_.empty() ? first_ + static_cast<PeerId>(rank) : scattered_[rank];
  }
  // The list is not empty.
  PeerId highest() const {
    return scattered_.empty() ? (*this)[size_ - 1] : std::ranges::max(scattered_);
  }
  bool operator==(const PeerList&) const = default;

 private:
  static constexpr int kLeastRoom = 16;

  [[gnu::noinline]] void push_back_scattered(PeerId peer) {
    if (scattered_.empty()) {
      scattered_.reserve(std::max(2 * size_, kLeastRoom));
      for (int rank = 0; rank < size_; ++rank) scattered_.push_back(first_ + rank);
    }
    scattered_.push_back(peer);
  }

  PeerId first_ = 0;
  int size_ = 0;
  std::vector<PeerId> scattered_;
};

}  // namespace railmpi::engine
