// A connection whose handshake is done.
#pragma once

#include "base/handles.hpp"
#include "transport/rails.hpp"
#include "transport/tcp/inbox.hpp"
#include "transport/tcp/outbox.hpp"

namespace railmpi::transport::tcp {

class Poller;

class Stream final : public Connection, Inbox::Handler {
 public:
  Stream(Poller& poller, Fd socket, PeerName peer, std::string interface, std::uint64_t epoch);
  ~Stream() override;

  std::size_t max_frame_size() const override { return kLargestFrameSize; }
  PathLabel label() const override;
  std::uint64_t epoch() const override { return epoch_; }
  bool is_on(const Rail& rail) const override;
  bool post(ByteView frame) override;
  std::unique_ptr<Region> expose(MutableBytes memory, Access access) override;
  void read(RemoteKey source, MutableBytes into, Region& target, std::uint64_t token) override;
  void close() override { abandon("it was closed"); }
  bool has_delivered_all_but(const Tail& tail) const override;
  std::size_t bytes_placed_by(std::uint64_t token) const override {
    return inbox_.bytes_placed_by(token);
  }

  // Precedes the first serve().
  void deliver_to(Receiver& receiver);
  // Moves a bounded amount each way, and says whether anything happened.
  bool serve(bool readable, bool writable, MutableBytes shared_buffer);
  // Ends it if the peer's kernel has stopped answering. Ours would try for a quarter of an hour.
  void check_for_silence();
  // Whether the receiver has been told of the end.
  bool ended() const { return !inbox_.failure().empty(); }
  bool has_backlog() const { return has_backlog_; }
  int fd() const { return socket_.get(); }

 private:
  void on_frame(ByteView frame) override { receiver_->on_frame(*this, frame); }
  void on_read_request(const ReadRequest& request) override;
  void on_read_done(std::uint64_t token) override { receiver_->on_read_done(token); }
  void on_push_unwanted() override { send(RecordKind::kPushDropped, {}); }
  void on_push_dropped() override;
  void send(RecordKind kind, ByteView payload);
  bool try_push_with(ByteView frame);
  void abandon(std::string reason);
  void note_backlog();

  Poller& poller_;
  Fd socket_;
  PeerName peer_;
  std::string interface_;
  std::array<fabric::Address, 2> addresses_;
  std::uint64_t epoch_;
  Receiver* receiver_ = nullptr;
  Inbox inbox_;
  Outbox outbox_;
  // The source that was exposed since the last frame, and which the next will therefore name.
  std::uint64_t new_source_ = 0;
  // Since the peer was last heard.
  std::size_t pushed_bytes_ = 0;
  // It does not push for this many more sources.
  int pause_in_pushing_ = 0;
  // What it is given meanwhile leaves afterwards, in one system call.
  bool is_receiving_ = false;
  // As the poller last heard it.
  bool has_backlog_ = false;
  bool awaits_delivery_ = false;
};

}  // namespace railmpi::transport::tcp
