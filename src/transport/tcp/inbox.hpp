// The receiving half of a connection. Whole records are handed over where they lie, in a buffer
// that all connections share. Only a record that is cut short takes memory of its own.
#pragma once

#include <array>
#include <list>
#include <optional>
#include <string>

#include "transport/regions.hpp"
#include "transport/tcp/wire.hpp"

namespace railmpi::transport::tcp {

class Inbox {
 public:
  class Handler {
   public:
    virtual void on_frame(ByteView frame) = 0;
    virtual void on_read_request(const ReadRequest& request) = 0;
    virtual void on_read_done(std::uint64_t token) = 0;
    // Of a push of the peer's, and of one of ours.
    virtual void on_push_unwanted() = 0;
    virtual void on_push_dropped() = 0;

   protected:
    ~Handler() = default;
  };

  Inbox(int socket, const Regions& regions, Handler& handler)
      : socket_(socket), regions_(regions), handler_(handler) {}

  // `into` lies in the region `key`. True if the peer is pushing that already. Otherwise it must be
  // asked, and answers in order.
  bool expect_reply(const ReadRequest& request, std::uint64_t key, MutableBytes into,
                    std::uint64_t token);
  // Reads a bounded amount, and says whether anything came. Nothing is left in `shared`.
  bool receive(MutableBytes shared);

  // Of a read that has not finished.
  std::size_t bytes_placed_by(std::uint64_t token) const;

  // Empty until the connection has ended.
  const std::string& failure() const { return failure_; }

 private:
  struct Read {
    std::uint64_t region;
    MutableBytes rest;  // which no record has yet been announced for
    std::uint64_t token;
    std::size_t size;
  };

  // From its announcement until it is known where its data go.
  struct Push {
    ReadRequest of;
    bool is_wanted = false;
    // What came with the header of its data, before anybody wanted it. The rest is left in the
    // socket until the next receive(), since a receive is often posted a moment too late.
    std::optional<Bytes> start{};
  };

  std::size_t receive_once(MutableBytes shared);
  std::size_t look_ahead() const;
  void parse(ByteView bytes);
  void begin_push(ByteView start);
  bool accept_header();
  void begin_payload(ByteView start);
  void finish_payload();
  void hand_over(ByteView payload);
  bool target_is_exposed();

  int socket_;
  const Regions& regions_;
  Handler& handler_;

  // Of the record under way. While it is itself cut short, `header_bytes_` of it have come.
  RecordHeader header_;
  std::size_t header_bytes_ = 0;
  // Where the rest of its payload goes: into a read's target, or into `partial_`.
  MutableBytes awaited_;
  Bytes partial_;

  std::list<Read> reads_;
  std::optional<Push> push_;
  std::size_t bytes_to_drop_ = 0;
  // The last of the peer's bulk came as a push, and not as frames.
  bool peer_pushes_ = false;
  std::string failure_;
};

}  // namespace railmpi::transport::tcp
