// The agent's side of standard input.
#pragma once

#include <deque>
#include <list>

#include "launcher/protocol.hpp"
#include "launcher/stream.hpp"

namespace railmpi::launcher {

// Gives the same input to each rank that reads it. The fastest sets the pace, since another may be
// waiting for it and never read at all. Once all have closed their input nothing more is
// acknowledged, and so mpiexec stops reading.
class RankInput : NonCopyable {
 public:
  RankInput(EventLoop& loop, SendEvent send) : loop_(loop), send_(std::move(send)) {}

  // Returns the end that the rank reads.
  Fd add_rank();
  // Nothing means the end.
  void add(ByteView bytes);
  void close() { readers_.clear(); }

 private:
  struct Reader {
    Reader(RankInput& input, Fd pipe);

    Outlet outlet;
    // The number of the next chunk that it is to get, and the bytes before that.
    std::uint64_t next_chunk = 0;
    std::uint64_t given = 0;
  };

  void feed();

  EventLoop& loop_;
  SendEvent send_;
  std::list<Reader> readers_;
  // What some reader has yet to get, from chunk number `first_chunk_` on.
  std::deque<Bytes> chunks_;
  std::uint64_t first_chunk_ = 0;
  std::size_t held_ = 0;
  std::uint64_t acknowledged_ = 0;
  bool has_ended_ = false;
};

}  // namespace railmpi::launcher
