#pragma once

#include <memory>

#include "config/settings.hpp"
#include "engine/rails/rank_address.hpp"
#include "engine/rails/routes.hpp"

namespace railmpi::engine {

// The networks that a rank has open, and which of them serves a rail.
class Networks : NonCopyable {
 public:
  // Opens those that the settings allow, and enters them on the address.
  void open(const transport::Context& context, const fabric::Inventory& inventory,
            const bootstrap::Job& job, const Settings& settings);

  // Null if it is not open here.
  transport::Network* serving(const transport::Rail& rail) const;
  // Empty if it is not open there.
  static ByteView address_for(const transport::Rail& rail, const RankAddress& address);
  std::string_view carrier_of(const transport::Network& network) const;

  // Those that have had a connection.
  const std::vector<transport::Network*>& active() const { return active_; }
  void activate(transport::Network& network);

  void set_stable(ByteView memory, bool stable) {
    if (rdma_) rdma_->set_stable(memory, stable);
  }

  // Says whether the address has changed.
  bool check_health();
  // Counts the changes to the address since it was published.
  std::uint32_t address_version() const { return address_version_; }

  RankAddress address;

 private:
  std::unique_ptr<transport::Network> rdma_;
  // TCP, or UCX in its place.
  std::unique_ptr<transport::Network> fallback_;
  std::string_view fallback_carrier_ = "tcp";
  std::vector<transport::Network*> active_;
  std::uint32_t address_version_ = 0;
};

}  // namespace railmpi::engine
