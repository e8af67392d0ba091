#include "sim/world/scheduler.hpp"

namespace railmpi::sim {

bool Scheduler::run_next() {
  if (events_.empty()) return false;
  const auto event = events_.extract(events_.begin());
  now_ = std::max(now_, event.key());
  fingerprint_ = Random(fingerprint_ ^ now_.time_since_epoch().count()).next();
  event.mapped()();
  return true;
}

void Scheduler::fail(std::string reason) {
  if (!failed()) failure_ = std::move(reason);
}

}  // namespace railmpi::sim
