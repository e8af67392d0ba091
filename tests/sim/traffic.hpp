// Random messages of every size and mode between all ranks, checked against MPI's rules.
#pragma once

#include "sim/job.hpp"

namespace railmpi::sim {

// What a run with few messages needs more of. Chances are in per cent.
struct Spice {
  // Of a message that is large enough to be striped.
  unsigned large = 0;
  // Of a rank's computing, or being stopped, for seconds between two messages.
  unsigned long_pause = 0;
  // Of a message that is small enough for a write ring.
  unsigned small = 0;
};

class RandomTraffic {
 public:
  RandomTraffic(Random& random, int ranks, int rounds, int messages_per_round, Spice spice = {});

  // A rank's program. It throws at the first wrong byte, or message out of order.
  void run(Rank& rank) const;

  std::size_t network_bytes() const;

 private:
  struct Message {
    int from = 0;
    int to = 0;
    int tag = 0;
    std::size_t size = 0;
    engine::SendMode mode = engine::SendMode::kStandard;
    std::uint64_t salt = 0;
  };
  // All of a rank's receives in one round leave the same things open. With a mixture, a wildcard
  // could take the only message that another receive accepts.
  struct Wildcards {
    bool source = false;
    bool tag = false;
  };
  struct Round {
    engine::ContextId context = 0;
    std::vector<Message> messages;
    std::size_t largest = 0;
    std::vector<Wildcards> wildcards;
  };
  struct Transfer {
    engine::Request request;
    Bytes data;
  };

  void play(Rank& rank, const Round& round) const;
  static void check(const Round& round, int rank, const std::deque<Transfer>& receives);

  Random& random_;
  Spice spice_;
  std::vector<Round> rounds_;
};

}  // namespace railmpi::sim
