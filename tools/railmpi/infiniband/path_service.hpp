// Answers the requests of `railmpi paths serve`, for all of this host's InfiniBand ports.
#pragma once

#include "config/settings.hpp"
#include "fabric/path_records/acm.hpp"
#include "fabric/path_records/finder.hpp"
#include "fabric/path_records/ipoib.hpp"
#include "fabric/subnet/local_port.hpp"

namespace railmpi::cli {

// The first of its table, as for a job that chooses none.
std::uint16_t default_pkey(const fabric::LocalPort& port);

std::shared_ptr<fabric::paths::Storage> open_storage_or_warn(const Settings& settings,
                                                             const fabric::LocalPort& port);

class PathService : NonCopyable {
 public:
  using OnReply = std::function<void(const Bytes&)>;

  // Throws unless the host has an InfiniBand port on which this user may send queries.
  PathService(EventLoop& loop, const Settings& settings);
  ~PathService();

  // Calls back at once, or later, or never if the port changes meanwhile.
  void answer(const fabric::paths::AcmHeader& header, fabric::paths::AcmRequest request,
              OnReply on_reply);

 private:
  class DeviceEvents;

  void read_ports();
  void on_port_event(const std::string& device, int number);
  std::optional<fabric::paths::IpoibWay> find_way(const fabric::paths::AcmRequest& request);
  const fabric::LocalPort* port_for(const fabric::paths::AcmRequest& request) const;
  fabric::paths::Finder& finder_for(const fabric::LocalPort& port);

  EventLoop& loop_;
  const Settings& settings_;
  std::vector<fabric::LocalPort> ports_;
  Instant ports_read_at_;
  fabric::IpConfiguration configuration_;
  std::vector<fabric::IpoibNeighbour> neighbours_;
  Instant neighbours_read_at_;
  // By source GID.
  std::map<Address, fabric::paths::Finder> finders_;
  std::map<std::string, std::unique_ptr<DeviceEvents>> events_;
};

}  // namespace railmpi::cli
