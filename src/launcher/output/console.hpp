// mpiexec's own standard input, output and error.
//
// Other processes share these descriptors, so they cannot be made non-blocking. A thread does the
// blocking reads or writes for each, and trades bytes with the event loop through a socket.
#pragma once

#include <array>
#include <memory>

#include "launcher/protocol.hpp"
#include "launcher/stream.hpp"

namespace railmpi::launcher {

// Returns a descriptor that yields what standard input does.
Fd relay_standard_input();

class Console : NonCopyable {
 public:
  struct Listener {
    std::function<void()> on_room;
    std::function<void(Stream, int error_number)> on_failure;
  };

  Console(EventLoop& loop, bool tag_output, Listener listener);
  ~Console();

  void write(Stream stream, int rank, ByteView bytes);
  // Text of our own, on standard error and on lines of its own.
  void say(std::string_view lines);
  bool has_room(Stream stream) const;

  // Nothing more can be written. is_open() turns false when all has reached its reader.
  void close_when_written();
  bool is_open() const;

 private:
  struct Sink;

  std::size_t sink_index(Stream stream) const;
  Sink& sink(Stream stream);

  EventLoop& loop_;
  bool tag_output_;
  Listener listener_;
  // When both streams go to one place they share a sink, which keeps their order.
  bool merged_;
  std::array<std::unique_ptr<Sink>, 2> sinks_;
};

}  // namespace railmpi::launcher
