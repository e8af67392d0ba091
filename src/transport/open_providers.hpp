#pragma once

#include <array>
#include <deque>

#include "transport/local.hpp"
#include "transport/rails.hpp"
#include "transport/rank_address.hpp"

namespace railmpi::transport {

struct OpenProvider {
  std::string_view name;
  Capabilities capabilities;
  std::unique_ptr<Provider> provider;
};

// The providers that a rank has open, and its address.
class OpenProviders : NonCopyable {
 public:
  // Every rank has the first. The second opens the others that the settings allow.
  void open_local(const Setup& setup);
  void open_networks(const Setup& setup);
  // After the exchange of addresses.
  void start(bootstrap::Bootstrap& bootstrap);
  // How large RailContext::frame_arena may be.
  static std::size_t arena_allowance(const fabric::Inventory&, const Settings&);

  const OpenProvider& local() const { return open_.front(); }
  LocalProvider& local_provider() const { return static_cast<LocalProvider&>(*local().provider); }
  // The one that takes the place of rails, if the settings name one.
  const OpenProvider* direct() const;
  // Null if it is not open here.
  RailProvider* serving(const Rail& rail) const;
  const OpenProvider& entry_of(const Provider& provider) const;
  const std::deque<OpenProvider>& all() const { return open_; }

  // An idle provider costs a poll nothing.
  void activate(Provider& provider);
  [[gnu::always_inline]] bool poll() {
    bool happened = false;
    // A poll may activate another.
    for (Provider* const* next = active_.data(); *next != nullptr; ++next)
      happened |= (*next)->poll();
    return happened;
  }
  // Polls the networks alone, until they are quiet or have been polled that often.
  bool drain_networks(int most_polls);
  Duration arm();

  // Says whether the address has changed.
  bool check_health();
  // Counts the changes since the address was published.
  std::uint32_t address_version() const { return address_version_; }
  // Of a peer.
  RankAddress decode(ByteView bytes) const { return RankAddress::decode(bytes, address.tuning); }

  RankAddress address;

 private:
  void open(std::size_t number, const Setup& setup);

  // One within the host, and two with rails or one without. A null ends them.
  std::array<Provider*, 4> active_{};
  std::deque<OpenProvider> open_;
  bool started_ = false;
  std::uint32_t address_version_ = 0;
};

}  // namespace railmpi::transport
