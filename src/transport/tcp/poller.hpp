// Owns a network's connections, and finds those that have work.
//
// They are in one epoll set, which the event loop watches as a whole. While the program polls, that
// watch is kData, and traffic never wakes the service thread. When the program goes off to compute
// and leaves bytes unsent or memory exposed, the watch turns kControl, and the transfer goes on.
#pragma once

#include <list>
#include <optional>

#include "base/event_loop.hpp"
#include "base/handles.hpp"
#include "transport/regions.hpp"
#include "transport/tcp/stream.hpp"

namespace railmpi::transport::tcp {

class Poller : NonCopyable {
 public:
  explicit Poller(EventLoop& loop);

  // Throws if the kernel cannot watch another socket.
  Stream& add(Fd socket, PeerName peer, std::string interface, std::uint64_t epoch);
  bool poll();
  void arm() { recent_polls_ = 0; }
  void check_health();

  // These are for the streams.
  Regions& regions() { return regions_; }
  void backlog_changed(Stream& stream);
  // A transfer has begun that must go on even if the program stops polling.
  void expect_work();

 private:
  bool serve_ready();
  bool serve(Stream& stream, bool readable, bool writable);
  void remove(Stream& stream);

  bool has_duties() const { return backlogs_ != 0 || !regions_.empty(); }
  void watch_as(Urgency urgency);
  void check_on_program();
  void notice_return(bool found_work);

  EventLoop& loop_;
  Fd epoll_;
  Mapping shared_buffer_;
  Regions regions_;
  std::list<Stream> streams_;
  std::size_t backlogs_ = 0;

  // The stream that last had work, and how many times in a row it has been that one.
  Stream* busy_ = nullptr;
  unsigned streak_ = 0;
  unsigned turn_ = 0;

  std::optional<Watch> watch_;
  Urgency urgency_ = Urgency::kData;
  Timer absence_timer_;
  // Under a kData watch, all since the timer started or the rank slept. Under a kControl watch,
  // those that found work since the watch last did.
  std::size_t recent_polls_ = 0;
};

}  // namespace railmpi::transport::tcp
