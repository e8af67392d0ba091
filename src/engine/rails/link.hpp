// One connection to a peer, as the engine keeps it.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "engine/rails/gauge.hpp"
#include "engine/rails/tally.hpp"
#include "transport/rails.hpp"

namespace railmpi::engine {

class Channel;

// A place in a link's outgoing stream. When the peer echoes it, all before it has arrived.
struct Mark {
  std::uint32_t serial = 0;
  // Of striped fragments so far.
  std::uint32_t bytes = 0;
};

class Link final : public transport::Receiver, NonCopyable {
 public:
  enum class State : std::uint8_t { kOpen, kClosedHere, kClosedByPeer, kSuspected };

  Link(Channel& channel, transport::Connection& carried_by, transport::Capabilities can,
       Tally& account)
      : connection(carried_by),
        epoch(carried_by.epoch()),
        capabilities(can),
        tally(account),
        channel_(channel) {}
  ~Link() = default;

  bool open() const { return state == State::kOpen; }
  bool awaits_echo() const { return wants_mark || marked.serial != echoed.serial; }
  bool has_fragments_under_way() const { return striped_bytes != echoed.bytes; }

  void on_frame(transport::Connection& from, ByteView frame) override;
  void on_read_done(std::uint64_t token) override;
  void on_broken(transport::Connection& broken, std::string_view reason) override;
  void on_backlog(bool has_backlog) override;
  void on_silence(bool is_silent) override;
  void on_pong() override;
  bool has_peer_left() override;

  transport::Connection& connection;
  const std::uint64_t epoch;
  const transport::Capabilities capabilities;
  Tally& tally;
  State state = State::kOpen;
  Gauge sending;
  Gauge reading;

  // The rest of the state is kept by the Channel, and then by the RailSet.

  std::uint32_t striped_bytes = 0;
  Mark marked;
  Mark echoed;
  bool wants_mark = false;
  std::optional<Mark> owed_echo;
  // No slot is given back until the mark with this serial is echoed.
  std::optional<std::uint32_t> holds_slots_until;
  // The signals that were posted after its last frame, as of when the channel had built so many.
  transport::Tail trailing_signals;
  std::uint32_t built_at_last_signal = 0;

  // An index into the route, unless the peer chose one that we did not.
  std::optional<std::size_t> rail;
  Instant steady_from;
  bool steady = false;
  // For Suspicion, which the function calls.
  bool silent = false;
  bool has_ponged = false;
  int missed_pings = 0;
  std::function<void()> on_sign;

 private:
  Channel& channel_;
};

struct Share {
  Link* link = nullptr;
  // What it should take for all the links to finish together.
  std::size_t bytes = 0;
  // In bytes a second, or a guess.
  double speed = 0;
};

// Which of `links` is to take the next part of `bytes` more: the one that would be done soonest
// with what it has left and `part`. Reads give `now`: a large piece stays in the backlog until its
// last byte.
Share next_share(std::span<Link* const> links, Gauge Link::*direction, std::size_t part,
                 std::size_t bytes, std::optional<Instant> now = {});

}  // namespace railmpi::engine
