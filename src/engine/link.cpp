#include "engine/link.hpp"

namespace railmpi::engine {
namespace {

// A link that got no work at all could never show that it has recovered.
constexpr double kLeastRelativeSpeed = 1.0 / 32;

}  // namespace

Share next_share(std::span<Link* const> links, Gauge Link::*direction, std::size_t part,
                 std::size_t bytes) {
  double fastest = 1;
  for (const Link* link : links) fastest = std::max(fastest, (link->*direction).speed());

  Share best;
  double soonest = 0;
  double all_speed = 0;
  std::size_t all_bytes = bytes;
  for (Link* link : links) {
    const Gauge& gauge = link->*direction;
    const double speed =
        gauge.speed() > 0 ? std::max(gauge.speed(), fastest * kLeastRelativeSpeed) : fastest;
    all_speed += speed;
    all_bytes += gauge.backlog();
    const double finish = static_cast<double>(gauge.backlog() + part) / speed;
    // Of idle links the slower goes first. Where they share a bottleneck, whichever goes first
    // seems the faster, and would otherwise take ever more.
    if (best.link != nullptr && std::pair(finish, speed) >= std::pair(soonest, best.speed))
      continue;
    best = {link, 0, speed};
    soonest = finish;
  }
  const auto fair =
      static_cast<std::size_t>(static_cast<double>(all_bytes) * best.speed / all_speed);
  best.bytes = fair - std::min(fair, (best.link->*direction).backlog());
  return best;
}

}  // namespace railmpi::engine
