#pragma once

#include <list>

#include "engine/rails/routes.hpp"
#include "engine/request.hpp"
#include "transport/open_providers.hpp"

namespace railmpi::engine {

// What a collective needs in order to multicast: the job's policy, the planned port, and the
// report's rows.
class Groups {
 public:
  Groups(bootstrap::Bootstrap& bootstrap, const Settings& settings, Routes& routes,
         const transport::OpenProviders& providers)
      : bootstrap_(bootstrap), settings_(settings), routes_(routes), providers_(providers) {}

  // Rank 0's, since ranks must agree and config files may differ between hosts.
  MulticastMode mode();
  // At this end of the first rail to a rank of another host. Throws, naming the cause.
  std::unique_ptr<transport::Group> join(PeerId toward, std::uint32_t number);
  // The job's, from which the keys of its groups are derived.
  const Secret& secret() const { return bootstrap_.job().secret; }
  // Warns if the user insisted on multicast.
  void note_unused(fabric::Cause cause, std::string_view what);

  // The row of the report to which a group's sends are added. It lasts as long as this.
  inspect::Traffic& row_for(const transport::Group& group);
  const std::list<inspect::Traffic>& traffic() const { return rows_; }

 private:
  bootstrap::Bootstrap& bootstrap_;
  const Settings& settings_;
  Routes& routes_;
  const transport::OpenProviders& providers_;
  std::optional<MulticastMode> mode_;
  std::list<inspect::Traffic> rows_;
};

}  // namespace railmpi::engine
