#include "transport/regions.hpp"

namespace railmpi::transport {

class Regions::Handle final : public Region {
 public:
  Handle(Regions& regions, const Entry& entry) : regions_(regions), key_(++regions.last_key_) {
    regions_.entries_.emplace(key_, entry);
  }
  ~Handle() override { regions_.entries_.erase(key_); }

  RemoteKey key() const override { return {.address = 0, .key = key_}; }

 private:
  Regions& regions_;
  std::uint64_t key_;
};

std::unique_ptr<Region> Regions::expose(MutableBytes memory, Access access, PeerName peer) {
  return std::make_unique<Handle>(*this, Entry{memory, access, peer});
}

std::optional<MutableBytes> Regions::find(std::uint64_t key, Access access, PeerName peer) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  const Entry& entry = found->second;
  if (entry.access != access || entry.peer != peer) return std::nullopt;
  return entry.memory;
}

}  // namespace railmpi::transport
