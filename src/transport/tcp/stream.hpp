// A connection whose handshake is done.
#pragma once

#include "base/handles.hpp"
#include "transport/network.hpp"
#include "transport/tcp/inbox.hpp"
#include "transport/tcp/outbox.hpp"

namespace railmpi::transport::tcp {

class Poller;

class Stream final : public Connection, Inbox::Handler {
 public:
  Stream(Poller& poller, Fd socket, PeerName peer, PathLabel label);
  ~Stream() override;

  std::size_t max_frame_size() const override { return kLargestFrameSize; }
  PathLabel label() const override { return label_; }
  bool post(ByteView frame) override;
  std::unique_ptr<Region> expose(MutableBytes memory, Access access) override;
  void read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) override;

  // Precedes the first serve().
  void deliver_to(Receiver& receiver) { receiver_ = &receiver; }
  // Moves a bounded amount each way, and says whether anything happened.
  bool serve(bool readable, bool writable, MutableBytes shared_buffer);
  // Whether the receiver has been told of the end.
  bool ended() const { return !inbox_.failure().empty(); }
  bool has_backlog() const { return has_backlog_; }
  int fd() const { return socket_.get(); }

 private:
  void on_frame(ByteView frame) override { receiver_->on_frame(*this, frame); }
  void on_read_request(const ReadRequest& request) override;
  void on_read_done(std::uint64_t token) override { receiver_->on_read_done(token); }
  void note_backlog();

  Poller& poller_;
  Fd socket_;
  PeerName peer_;
  PathLabel label_;
  Receiver* receiver_ = nullptr;
  Inbox inbox_;
  Outbox outbox_;
  // As the poller last heard it.
  bool has_backlog_ = false;
};

}  // namespace railmpi::transport::tcp
