// The agent's side of standard output and error.
#pragma once

#include <list>

#include "launcher/protocol.hpp"
#include "launcher/stream.hpp"

namespace railmpi::launcher {

// Passes bytes on in whole lines, so that those of different ranks do not mix. The start of a line
// waits only so long for its end, since it may be a prompt, or not text at all.
class LineBuffer : Pinned {
 public:
  // Holds back less than `longest_line` bytes.
  LineBuffer(EventLoop& loop, std::size_t longest_line, std::function<void(ByteView)> pass_on);

  void add(ByteView chunk);
  void flush();
  // While we do not read, the end of a line cannot arrive, so the wait does not count.
  void pause() { timer_.stop(); }
  void resume();

 private:
  std::size_t longest_line_;
  std::function<void(ByteView)> pass_on_;
  Bytes held_;
  Duration patience_{};
  Timer timer_;
};

// One stream of all the ranks of a host.
class RankOutput : Pinned {
 public:
  RankOutput(EventLoop& loop, Stream stream, SendEvent send);

  // Returns the end that the rank writes to.
  Fd add_rank(int rank, std::size_t longest_line);
  void taken(std::size_t size);
  // Send all that was written so far, whatever the window says.
  void flush_rank(int rank);
  void flush();

 private:
  struct Source {
    Source(RankOutput& output, int rank, Fd pipe, std::size_t longest_line);
    void flush();

    int rank;
    LineBuffer lines;
    Inlet inlet;
  };

  void send_output(int rank, ByteView bytes);

  EventLoop& loop_;
  Stream stream_;
  SendEvent send_;
  std::list<Source> sources_;
  // Those that found the window full. Each overshoots it once at most.
  std::vector<Source*> waiting_;
  std::size_t in_flight_ = 0;
};

}  // namespace railmpi::launcher
