// The sending half of a connection: what the socket has not yet taken.
#pragma once

#include <array>
#include <list>
#include <string>
#include <utility>

#include "transport/regions.hpp"
#include "transport/tcp/wire.hpp"

namespace railmpi::transport::tcp {

class Outbox {
 public:
  Outbox(int socket, const Regions& regions) : socket_(socket), regions_(regions) {}

  // Keeps it for flush(): by reference, or by copy if it is bare.
  void add(RecordKind kind, ByteView payload) { keep({kind, payload, 0}); }
  // The same, but it writes what it can at once if nothing waits.
  void send(RecordKind kind, ByteView payload);
  // Adds a frame, and after it the region `key`, which the peer is expected to read.
  void add_with_push(ByteView frame, std::uint64_t key, ByteView memory);
  // Queues the answer to a read, from the region `key`. Frames overtake it.
  void add_reply(std::uint64_t key, ByteView memory);
  // Writes a bounded amount, and says whether the socket took any.
  bool flush();
  // Drops all that waits and all that is sent later. Only the first reason is kept.
  void abandon(std::string reason);

  bool empty() const { return records_.empty() && replies_.empty(); }
  std::size_t waiting_records() const { return records_.size(); }
  // Whether it has written to the socket since the last call.
  bool has_written() { return std::exchange(has_written_, false); }
  // Empty while it works.
  const std::string& failure() const { return failure_; }
  // After a failure: how many of the last bytes that it was given may not have arrived.
  std::size_t lost_bytes() const { return lost_bytes_; }

 private:
  struct Record {
    Record(RecordKind kind, ByteView payload, std::uint64_t key);
    ByteView head() const { return ByteView(copied).first(copied_size); }
    std::size_t size() const { return copied_size + body.size(); }

    // The header, and a bare payload.
    std::array<std::byte, sizeof(RecordHeader) + kBareFrameSize> copied;
    std::size_t copied_size = sizeof(RecordHeader);
    ByteView body;
    std::uint64_t region;  // that `body` lies in, or zero
    bool is_pushed = false;
    Bytes filler;
  };

  struct Reply {
    std::uint64_t region;
    ByteView rest;
  };

  class Batch;

  void keep(Record record);
  void queue_next_part();
  bool gather(Batch& batch);
  std::size_t write(Batch& batch);
  void retire(std::size_t size);

  int socket_;
  const Regions& regions_;
  // Lists, which cost an idle connection nothing.
  std::list<Record> records_;
  std::list<Reply> replies_;
  std::size_t written_ = 0;  // of the first record
  bool has_written_ = false;
  std::string failure_;
  std::size_t lost_bytes_ = 0;
};

}  // namespace railmpi::transport::tcp
