// Owns a network's connections, and finds those that have work.
//
// They are in one epoll set, which the event loop watches as a whole. A stream that has all the
// traffic leaves the set until the rank sleeps, since the kernel tells a set of every packet.
#pragma once

#include <list>

#include "base/event_loop.hpp"
#include "base/handles.hpp"
#include "transport/regions.hpp"
#include "transport/tcp/stream.hpp"

namespace railmpi::transport::tcp {

class Poller : NonCopyable {
 public:
  Poller(EventLoop& loop, std::size_t push_limit);

  // Throws if the kernel cannot watch another socket.
  Stream& add(Fd socket, PeerName peer, std::string interface, std::uint64_t epoch);
  bool poll();
  // See Provider::arm().
  Duration arm();
  void check_health();

  // These are for the streams.
  Regions& regions() { return regions_; }
  std::size_t push_limit() const { return push_limit_; }
  void backlog_changed(Stream& stream);

 private:
  bool serve_ready();
  bool serve_unwatched();
  void watch_all();
  bool serve(Stream& stream, bool readable, bool writable);
  void remove(Stream& stream);

  std::size_t push_limit_;
  Fd epoll_;
  Mapping shared_buffer_;
  Regions regions_;
  std::list<Stream> streams_;
  std::size_t backlogs_ = 0;

  // The stream that last had work, and how many times in a row it has been that one.
  Stream* busy_ = nullptr;
  unsigned streak_ = 0;
  unsigned turn_ = 0;
  Stream* unwatched_ = nullptr;

  Watch watch_;
};

}  // namespace railmpi::transport::tcp
