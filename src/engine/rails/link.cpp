#include "engine/rails/link.hpp"

#include "engine/rails/channel.hpp"

namespace railmpi::engine {
namespace {

// A link that got no work at all could never show that it has recovered.
constexpr double kLeastRelativeSpeed = 1.0 / 32;

}  // namespace

void Link::on_silence(bool is_silent) {
  silent = is_silent;
  missed_pings = 0;
  if (on_sign) on_sign();
}

void Link::on_pong() {
  has_ponged = true;
  if (on_sign) on_sign();
}

bool Link::has_peer_left() { return channel_.shared_.events_.has_left(channel_.peer_); }

Share next_share(std::span<Link* const> links, Gauge Link::*direction, std::size_t part,
                 std::size_t bytes, std::optional<Instant> now) {
  const auto left_on = [&](const Link* link) {
    const Gauge& gauge = link->*direction;
    return now ? gauge.left_at(*now) : static_cast<double>(gauge.backlog());
  };
  double fastest = 1;
  for (const Link* link : links) fastest = std::max(fastest, (link->*direction).speed());

  Share best;
  double soonest = 0;
  double all_speed = 0;
  auto all_bytes = static_cast<double>(bytes);
  for (Link* link : links) {
    const Gauge& gauge = link->*direction;
    const double speed =
        gauge.speed() > 0 ? std::max(gauge.speed(), fastest * kLeastRelativeSpeed) : fastest;
    const double left = left_on(link);
    all_speed += speed;
    all_bytes += left;
    const double finish = (left + static_cast<double>(part)) / speed;
    // Of idle links the slower goes first. Where they share a bottleneck, whichever goes first
    // seems the faster, and would otherwise take ever more.
    if (best.link == nullptr || std::pair(finish, speed) < std::pair(soonest, best.speed)) {
      best = {link, 0, speed};
      soonest = finish;
    }
  }
  const double fair = all_bytes * best.speed / all_speed - left_on(best.link);
  best.bytes = static_cast<std::size_t>(std::max(fair, 0.0));
  return best;
}

}  // namespace railmpi::engine
