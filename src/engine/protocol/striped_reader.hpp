#pragma once

#include <list>

#include "engine/rails/channel.hpp"
#include "engine/wire.hpp"

namespace railmpi::engine {

// Reads one peer's messages, each in pieces over the links that it has rkeys for. What a lost
// link has left of a piece is read by another.
class StripedReader {
 public:
  struct Range {
    std::size_t offset = 0;
    std::size_t size = 0;
  };
  struct Source {
    wire::Rkey rkey;
    // Null while the rkey is only asked for, or if it could not be used.
    std::unique_ptr<transport::Region> target{};
    std::size_t bytes_read = 0;
  };
  struct Fetch {
    wire::TransferId transfer = 0;
    wire::TransferId remote = 0;
    MutableBytes into;
    std::vector<Source> sources{};
    // What no link has been given. In a fetch that has ended, what none could read.
    std::list<Range> unread{};
    std::size_t pieces = 0;
    bool striped = false;
    // It can do nothing but wait for its pieces.
    bool is_handed_out = false;
  };

  StripedReader(EventLoop& loop, Channel& channel, std::size_t stripe_from)
      : loop_(loop), channel_(channel), stripe_from_(stripe_from) {}

  // advance() follows each of these. The first is false if the message must be copied instead.
  bool start(Fetch fetch, ByteReader rkeys);
  void on_rkey_reply(const wire::RkeyReply& reply);
  void on_read_done(std::uint64_t token);
  void on_link_lost(Link& link);

  // Gives the links their next pieces, and returns the fetches that have ended.
  std::list<Fetch> advance();
  // An rkey that the oldest fetch would gain from, and has not asked for.
  std::optional<wire::RkeyRequest> next_rkey_request();

 private:
  using Fetches = std::list<Fetch>;
  struct Piece {
    std::uint64_t token = 0;
    Link* link = nullptr;
    Fetches::iterator fetch;
    Range range;
  };

  static Source* source_on(Fetch& fetch, std::uint64_t epoch);
  static std::size_t unread_bytes(const Fetch& fetch);
  bool hand_out(Fetches::iterator fetch);
  void read(Fetches::iterator fetch, Link& link, std::size_t size);

  EventLoop& loop_;
  Channel& channel_;
  std::size_t stripe_from_;
  Fetches waiting_;
  Fetches handed_out_;
  Fetches ended_;
  std::list<Piece> pieces_;
  std::uint64_t last_token_ = 0;
  // Kept between calls only to save an allocation.
  std::vector<Link*> usable_;
};

}  // namespace railmpi::engine
