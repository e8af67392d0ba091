#include "sim/mpi/flag_watch.hpp"

#include <algorithm>

namespace railmpi::sim {

void FlagWatch::look(std::size_t stride) {
  std::int64_t* const flags = flags_.data();
  for (std::size_t index = 0, end = flags_.size(); index < end; index += stride) {
    if (flags[index] == 0) continue;
    flags[index] = 0;
    ++seen_[index];
  }
}

// A window's own commands have no use for the tag 0.
void FlagWatch::until_told(const mpi::Window& window, int origin) {
  engine::Request word;
  mpi::engine().receive(word, window.comm->incoming(origin, 0), {});
  mpi::engine().wait_until([&] {
    glance();
    return word.done();
  });
  look(1);
}

void FlagWatch::tell(const mpi::Window& window, int target) {
  engine::Request word;
  mpi::engine().send(word, window.comm->peer(target), window.comm->outgoing(0), {});
  mpi::engine().wait(word);
}

void FlagWatch::require_each_once(std::size_t begin, std::size_t end) {
  for (std::size_t index = begin; index < end; ++index) {
    if (seen_[index] == 1) continue;
    const auto* flag = reinterpret_cast<const std::byte*>(&flags_[index]);
    const bool is_in_doubt =
        std::ranges::any_of(Process::current().world().last_writes_of_dead_adapters,
                            [&](ByteView write) { return lies_in(write, flag); });
    if (seen_[index] != 2 || !is_in_doubt) fail("flag {} landed {} times", index, seen_[index]);
  }
}

}  // namespace railmpi::sim
