#include "engine/rails/open_providers.hpp"

#include <algorithm>

#include "transport/tcp/open.hpp"
#include "transport/ucx/open.hpp"
#include "transport/verbs/open.hpp"

namespace railmpi::engine {

void Networks::open(const transport::Context& context, const fabric::Inventory& inventory,
                    const bootstrap::Job& job, const Settings& settings) {
  const auto own = std::ranges::find(job.local_ranks, static_cast<int>(job.self.rank));
  address.place = static_cast<std::uint16_t>(own - job.local_ranks.begin());
  address.near_ports = port_bits(inventory, &fabric::Port::near);
  if (settings.allow_rdma && !inventory.ports.empty()) {
    try {
      rdma_ = transport::verbs::open(context, inventory, settings);
      address.rdma = rdma_->address();
    } catch (const Error& error) {
      address.rdma_problem = error.what();
    }
  }
  if (rdma_ || settings.multicast == MulticastMode::kOn) address.multicast = settings.multicast;
  if (settings.use_ucx) {
    fallback_ = transport::ucx::open(context, settings);
    fallback_carrier_ = "ucx";
  } else if (settings.allow_tcp && !settings.require_rdma) {
    const bool loopback_only = job.host_names.size() == 1 && !job.may_meet_other_hosts;
    fallback_ = transport::tcp::open(context, loopback_only);
  }
  if (fallback_) address.tcp = fallback_->address();
}

transport::Network* Networks::serving(const transport::Rail& rail) const {
  return std::holds_alternative<fabric::RdmaRail>(rail) ? rdma_.get() : fallback_.get();
}

ByteView Networks::address_for(const transport::Rail& rail, const RankAddress& address) {
  return std::holds_alternative<fabric::RdmaRail>(rail) ? address.rdma : address.tcp;
}

std::string_view Networks::carrier_of(const transport::Network& network) const {
  return &network == rdma_.get() ? "rdma" : fallback_carrier_;
}

void Networks::activate(transport::Network& network) {
  if (std::ranges::find(active_, &network) == active_.end()) active_.push_back(&network);
}

bool Networks::check_health() {
  if (fallback_) fallback_->check_health();
  if (!rdma_) return false;
  rdma_->check_health();
  Bytes current = rdma_->address();
  if (current == address.rdma) return false;
  address.rdma = std::move(current);
  ++address_version_;
  return true;
}

}  // namespace railmpi::engine
