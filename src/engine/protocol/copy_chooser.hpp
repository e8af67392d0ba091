#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "base/bytes.hpp"
#include "base/event_loop.hpp"
#include "engine/wire.hpp"

namespace railmpi::engine {

using wire::CopyWay;

// Learns which way brings one peer's large messages across a host sooner.
//
// No rule can tell. Between cores that share a cache, two overlapping copies beat the kernel's one,
// which must pin every page. Between cores that do not, they take three times as long, unless they
// go past the caches, and a scheduler or hypervisor may turn one case into the other at any time.
//
// It tries each way in turn, and then keeps to the fastest for a while. Messages that overlap are
// timed together, as a burst, since each one's own time says more of the queue than of the way.
class CopyChooser {
 public:
  struct Load {
    std::size_t size = 0;
    // The sender has just computed the data, so they are in its cache alone.
    bool fresh = false;
    // The receiver reduces them as they come.
    bool fused = false;
  };

  // Each begin() needs its end(), with the way that it gave.
  CopyWay begin(Load load, Instant now);
  void end(CopyWay way, Load load, Instant now);

 private:
  static constexpr std::size_t kWays = 3;

  struct Burst {
    Instant start;
    std::size_t bytes = 0;
    int messages = 0;
  };

  // Loads that are alike.
  class Kind {
   public:
    CopyWay begin(Instant now);
    void end(CopyWay way, std::size_t size, Instant now);

   private:
    void try_out(float sample, int messages);
    void rest(CopyWay way, float sample, int messages);
    CopyWay fastest() const;
    CopyWay current() const {
      return on_trial_ < kWays ? static_cast<CopyWay>(on_trial_) : fastest();
    }

    Burst burst_;
    int under_way_ = 0;

    std::array<float, kWays> nanoseconds_per_byte_{};

    // kWays between trials.
    std::size_t on_trial_ = 0;
    int messages_in_stage_ = 0;
    int messages_in_trials_ = 0;
    // The rest between trials is this many times as long as they were.
    int rest_factor_ = 0;
  };

  Kind& kind_of(Load load);

  std::map<std::pair<wire::LoadClass, bool>, Kind> kinds_;
};

}  // namespace railmpi::engine
