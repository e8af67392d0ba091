#include "engine/rails/groups.hpp"

#include <algorithm>

namespace railmpi::engine {

MulticastMode Groups::mode() {
  if (mode_) return *mode_;
  int first = 0;
  while (!bootstrap_.has_joined(first)) ++first;
  return mode_.emplace(providers_.decode(bootstrap_.rank_address(first)).multicast);
}

std::unique_ptr<transport::Group> Groups::join(PeerId toward, std::uint32_t number) {
  if (settings_.multicast == MulticastMode::kOff) fail("its settings turn multicast off");
  if (const auto* direct = providers_.direct()) fail("it uses the transport {}", direct->name);
  const std::shared_ptr<Route> route = routes_.to(bootstrap_.host_of(static_cast<int>(toward)));
  transport::RailProvider* provider = providers_.serving(route->candidates.front().rail);
  if (provider == nullptr ||
      !providers_.entry_of(*provider).capabilities.has(transport::Capability::kMulticast)) {
    fail("it does not reach {} by RDMA", route->host_name);
  }
  return provider->join(route->candidates.front().rail, number);
}

void Groups::note_unused(fabric::Cause cause, std::string_view what) {
  if (mode() != MulticastMode::kOn) return;
  const std::string& host = bootstrap_.job().host_names[routes_.own_host()];
  const std::string message = fmt::format("broadcasts use a tree, because {} {}", host, what);
  bootstrap_.warn(to_finding({cause, host, message}, fabric::Severity::kWarning));
}

inspect::Traffic& Groups::row_for(const transport::Group& group) {
  const transport::PathLabel label = group.label();
  const auto known = std::ranges::find_if(rows_, [&](const inspect::Traffic& row) {
    return row.device == label.device && row.service == label.service;
  });
  if (known != rows_.end()) return *known;
  return rows_.emplace_back(inspect::Traffic{.transport = "rdma",
                                             .device = label.device,
                                             .path = label.kind,
                                             .to_host = inspect::kManyHosts,
                                             .service = label.service});
}

}  // namespace railmpi::engine
