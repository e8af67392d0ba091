// Gives an InfiniBand path the service level, MTU and LID of its path record.
#pragma once

#include "config/settings.hpp"
#include "fabric/path_records/finder.hpp"
#include "transport/verbs/port.hpp"

namespace railmpi::transport::verbs {

class PathRecords : NonCopyable {
 public:
  // The path is of no use unless `failure` is empty.
  using Done = std::function<void(const QpPath& qp_path, const std::string& failure)>;

  PathRecords(const RailContext& context, const Settings& settings);

  // Calls back at once if no record is needed, and otherwise from the event loop.
  void complete(const Port& port, const QpPath& qp_path, const fabric::RdmaRail& rail, Done done);
  // A handshake failed, perhaps because its path has changed.
  void forget(const fabric::RdmaRail& rail);
  void on_port_event(const Port& port);

 private:
  bool has_its_sl(const QpPath& qp_path) const { return sl_is_chosen_ || qp_path.sl != 0; }
  bool is_needed(const QpPath& qp_path) const;
  fabric::paths::Finder& finder_for(const Port& port, const Address& gid);
  std::string apply(const fabric::paths::Finder& finder, const fabric::paths::Answer& answer,
                    QpPath& qp_path) const;

  RailContext context_;
  PathQuery policy_;
  bool sl_is_chosen_;
  Duration timeout_;
  std::string cache_folder_;
  // By source GID.
  std::map<Address, fabric::paths::Finder> finders_;
};

}  // namespace railmpi::transport::verbs
