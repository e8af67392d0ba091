// For each line of its input, rank 0 asks many times whether ranks 1 and 2 are stalled. With an
// argument, rank 1 never answers its agent. At the end, each rank says how often it was asked.

#include <unistd.h>

#include <array>
#include <cstdio>
#include <iostream>

#include "base/system/system_loop.hpp"
#include "bootstrap/bootstrap.hpp"

int main(int argc, char** /*argv*/) {
  using namespace railmpi;
  constexpr int kQuestions = 100;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  SystemLoop loop;
  const auto launcher = bootstrap::join(loop, Settings::from_environment());
  const PeerName self = launcher->job().self;
  int roll_calls = 0;
  launcher->witness.status = [&] {
    ++roll_calls;
    inspect::RankStatus status;
    status.state = inspect::RankStatus::State::kInInit;
    return status;
  };
  launcher->exchange(text_bytes("address"), {});
  fmt::print("{} {}\n", self.rank, getpid());
  while (argc > 1 && self.rank == 1) pause();

  for (std::string line; self.rank == 0 && std::getline(std::cin, line);) {
    std::array<int, 2> stalled{};
    int replies = 0;
    for (std::uint32_t i = 0; i < 2 * kQuestions; ++i) {
      launcher->ask({.topic = bootstrap::Topic::kIsStalled,
                     .body = ByteWriter().put(PeerName{self.job, 1 + i % 2}).take()},
                    [&, i](const bootstrap::Reply& reply) {
                      ++replies;
                      stalled.at(i % 2) += reply.value().empty() ? 0 : 1;
                    });
    }
    while (replies < 2 * kQuestions) loop.dispatch(kForever);
    fmt::print("stalled {} {}\n", stalled[0], stalled[1]);
  }
  launcher->enter_barrier();
  while (launcher->in_barrier()) loop.dispatch(kForever);
  fmt::print("{} {}\n", self.rank, roll_calls);
  launcher->finalize({});
}
