// mpiexec's own standard input, output and error, and the files that take the ranks' output.
//
// Other processes share these descriptors, so they cannot be made non-blocking. A thread does the
// blocking reads or writes for each, and trades bytes with the event loop through a socket.
#pragma once

#include <array>
#include <map>
#include <memory>

#include "launcher/output/output_choices.hpp"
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
    std::function<void(std::string_view line)> on_file_failure;
  };

  Console(EventLoop& loop, OutputChoices choices, Listener listener);
  ~Console();

  // Comes before any of a rank's output.
  void add_writer(const Writer& writer);
  void write(Stream stream, const Writer& writer, ByteView bytes);
  // Text of our own, on standard error and on lines of its own.
  void say(std::string_view lines);
  bool has_room(Stream stream) const;

  // Nothing more can be written. is_open() turns false when all has reached its reader.
  void close_when_written();
  bool is_open() const;

 private:
  struct Sink;

  Stream stream_for_ranks(Stream stream) const { return choices_.merges ? Stream::kOut : stream; }
  std::size_t sink_index(Stream stream) const;
  Sink& sink(std::size_t index);
  void write_to_file(Stream stream, const Writer& writer, ByteView bytes);
  // `unfinished` is the tag of the writer whose line is unfinished at the destination.
  std::string with_prefixes(Stream stream, const Writer& writer, ByteView bytes,
                            int unfinished) const;

  EventLoop& loop_;
  OutputChoices choices_;
  // For the names of files.
  std::time_t start_time_ = std::time(nullptr);
  Listener listener_;
  // When both streams go to one place they share a sink, which keeps their order.
  bool merged_;
  // Standard output, standard error, and all files.
  std::array<std::unique_ptr<Sink>, 3> sinks_;
  std::map<std::string, int> unfinished_in_file_;
};

}  // namespace railmpi::launcher
