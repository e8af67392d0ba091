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
  PeerId first_ = 0;
  int size_ = 0;
  std::vector<PeerId> scattered_;
};

}  // namespace railmpi::engine
