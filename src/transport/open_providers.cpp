#include "transport/open_providers.hpp"

#include <algorithm>

#include "base/assert.hpp"
#include "base/debug_log.hpp"
#include "config/transport_names.hpp"

namespace railmpi::transport {
namespace {

bool is_local(const ProviderType* type) { return type->capabilities.has(Capability::kSameHost); }

}  // namespace

void OpenProviders::open_local(const Setup& setup) {
  const std::vector<int>& ranks = setup.job.local_ranks;
  const auto own = std::ranges::find(ranks, static_cast<int>(setup.job.self.rank));
  address.place = static_cast<std::uint16_t>(own - ranks.begin());
  address.tuning = setup.settings.tunables.digest();
  open(std::ranges::find_if(provider_types(), is_local) - provider_types().begin(), setup);
}

void OpenProviders::open_networks(const Setup& setup) {
  const std::size_t already_open = open_.size();
  for (std::size_t number = 0; number < provider_types().size(); ++number) {
    if (is_local(provider_types()[number])) continue;
    if (setup.settings.allows(transport_names()[number])) open(number, setup);
  }
  const bool can_multicast = std::ranges::any_of(open_, [](const OpenProvider& each) {
    return each.capabilities.has(Capability::kMulticast);
  });
  if (can_multicast || setup.settings.multicast == MulticastMode::kOn) {
    address.multicast = setup.settings.multicast;
  }
  // These were opened late, to meet another job, so no rank of this one has published an address.
  for (std::size_t i = already_open; started_ && i < open_.size(); ++i) {
    Provider& provider = *open_[i].provider;
    if (provider.start([](int /*rank*/) { return Bytes(); })) activate(provider);
  }
}

void OpenProviders::open(std::size_t number, const Setup& setup) {
  const ProviderType& type = *provider_types()[number];
  const std::string_view name = transport_names()[number];
  RankAddress::Entry entry{static_cast<std::uint8_t>(number), {}, {}};
  try {
    std::unique_ptr<Provider> provider = type.open(setup);
    if (!provider) return;
    entry.address = provider->address();
    open_.push_back({name, type.capabilities, std::move(provider)});
    RAILMPI_LOG(kPeers, "opened {}", name);
  } catch (const Error& error) {
    if (!type.is_dispensable) throw;
    entry.problem = error.what();
    RAILMPI_LOG(kPeers, "cannot open {}: {}", name, entry.problem);
  }
  address.entries.push_back(std::move(entry));
}

void OpenProviders::start(bootstrap::Bootstrap& bootstrap) {
  started_ = true;
  for (const OpenProvider& each : open_) {
    const auto address_of = [&](int rank) {
      return decode(bootstrap.rank_address(rank)).of(each.name).address;
    };
    if (each.provider->start(address_of)) activate(*each.provider);
  }
}

std::size_t OpenProviders::arena_allowance(const fabric::Inventory& inventory,
                                           const Settings& settings) {
  std::size_t least = SIZE_MAX;
  for (const ProviderType* type : provider_types()) {
    if (type->arena_allowance != nullptr)
      least = std::min(least, type->arena_allowance(inventory, settings));
  }
  return least;
}

const OpenProvider* OpenProviders::direct() const {
  const OpenProvider& last = open_.back();
  return &last == &local() || last.capabilities.has(Capability::kRails) ? nullptr : &last;
}

RailProvider* OpenProviders::serving(const Rail& rail) const {
  const auto found = std::ranges::find(open_, transport_of(rail), &OpenProvider::name);
  return found == open_.end() ? nullptr : static_cast<RailProvider*>(found->provider.get());
}

const OpenProvider& OpenProviders::entry_of(const Provider& provider) const {
  return *std::ranges::find_if(
      open_, [&](const OpenProvider& each) { return each.provider.get() == &provider; });
}

void OpenProviders::activate(Provider& provider) {
  if (std::ranges::find(active_, &provider) != active_.end()) return;
  *std::ranges::find(active_, nullptr) = &provider;
  RAILMPI_ASSERT(active_.back() == nullptr);
}

bool OpenProviders::drain_networks(int most_polls) {
  bool happened = false;
  for (Provider* provider : active_) {
    if (provider == nullptr || provider == local().provider.get()) continue;
    for (int polls = 0; polls < most_polls && provider->poll(); ++polls) happened = true;
  }
  return happened;
}

Duration OpenProviders::arm() {
  Duration patience = kForever;
  for (Provider* provider : active_) {
    if (provider != nullptr) patience = std::min(patience, provider->arm());
  }
  return patience;
}

bool OpenProviders::check_health() {
  const std::uint32_t before = address_version_;
  for (const OpenProvider& each : open_) {
    each.provider->check_health();
    if (!each.capabilities.has(Capability::kRails)) continue;
    Bytes& published = std::ranges::find(address.entries, transport_number(each.name),
                                         &RankAddress::Entry::transport)
                           ->address;
    if (Bytes current = each.provider->address(); current != published) {
      published = std::move(current);
      ++address_version_;
    }
  }
  return address_version_ != before;
}

}  // namespace railmpi::transport
