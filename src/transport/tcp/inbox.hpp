// The receiving half of a connection. Whole records are handed over where they lie, in a buffer
// that all connections share. Only a record that is cut short takes memory of its own.
#pragma once

#include <array>
#include <list>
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

   protected:
    ~Handler() = default;
  };

  Inbox(int socket, const Regions& regions, Handler& handler)
      : socket_(socket), regions_(regions), handler_(handler) {}

  // Reads are answered in the order in which they are asked. `into` lies in the region `key`.
  void expect_reply(std::uint64_t key, MutableBytes into, std::uint64_t token);
  // Reads from the socket once, and says whether anything came. Nothing is left in `shared`.
  bool receive(MutableBytes shared);

  // Empty until the connection has ended.
  const std::string& failure() const { return failure_; }

 private:
  struct Read {
    std::uint64_t region;
    MutableBytes rest;  // which no record has yet been announced for
    std::uint64_t token;
  };

  void parse(ByteView bytes);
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
  std::string failure_;
};

}  // namespace railmpi::transport::tcp
