// Exposed memory, for a provider that serves reads in software. A read holds a key and looks it up
// at each step, so that memory whose Region is gone is never touched.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "transport/provider.hpp"

namespace railmpi::transport {

class Regions : NonCopyable {
 public:
  std::unique_ptr<Region> expose(MutableBytes memory, Access access, PeerName peer);

  // The memory, if it is exposed to that peer for that purpose.
  std::optional<MutableBytes> find(std::uint64_t key, Access access, PeerName peer) const;
  bool contains(std::uint64_t key) const { return entries_.contains(key); }
  bool empty() const { return entries_.empty(); }

 private:
  class Handle;

  struct Entry {
    MutableBytes memory;
    Access access;
    PeerName peer;
  };

  std::unordered_map<std::uint64_t, Entry> entries_;
  // No key is used twice, and none is zero.
  std::uint64_t last_key_ = 0;
};

}  // namespace railmpi::transport
