// Makes address handles without blocking. On RoCE the kernel waits a second for a neighbour that
// does not answer, and a rank that probes a dead rail must keep using the others meanwhile.
#pragma once

#include <list>

#include "transport/verbs/device/device.hpp"
#include "transport/verbs/device/qp_path.hpp"

namespace railmpi::transport::verbs {

class Resolver : NonCopyable {
 public:
  // Gets a handle, or null and the reason.
  using Done = std::function<void(const SharedAh& destination, std::string_view failure)>;

  Resolver(Device& device, int port) : device_(device), port_(port) {}

  // Calls `done` at once or from the event loop, unless this is destroyed first.
  void resolve(const QpPath& qp_path, Done done);

 private:
  // The ranks of one host share it.
  struct Lookup {
    QpPath qp_path;
    std::vector<Done> waiting{};
    SharedAh destination{};
    std::string failure{};
    std::unique_ptr<BackgroundCall> background_call{};
  };
  using Lookups = std::list<Lookup>;

  void look_up(Lookup& lookup) const;
  void start_queued();
  void finish(Lookups::iterator lookup);

  Device& device_;
  int port_;
  Lookups queued_;
  Lookups running_;
};

}  // namespace railmpi::transport::verbs
