#include "transport/tcp/outbox.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "transport/tcp/socket.hpp"

namespace railmpi::transport::tcp {
namespace {

constexpr std::size_t kRecordsPerWrite = 32;
// So that one fast reader does not keep a rank from its other peers.
constexpr int kWritesPerFlush = 4;

static_assert(sizeof(ReadRequest) <= kBareFrameSize, "a request does not outlive its call");

}  // namespace

// The records of one system call.
class Outbox::Batch {
 public:
  // `skip` bytes of the first record are already written.
  explicit Batch(std::size_t skip) : skip_(skip) {}

  void add(const Record& record) {
    add(record.head());
    add(record.body);
  }
  bool full() const { return count_ + 2 > pieces_.size(); }
  std::size_t size() const { return size_; }

  ssize_t send(int socket) {
    if (count_ == 1) return ::send(socket, pieces_[0].iov_base, size_, MSG_NOSIGNAL);
    msghdr message{};
    message.msg_iov = pieces_.data();
    message.msg_iovlen = count_;
    return sendmsg(socket, &message, MSG_NOSIGNAL);
  }

 private:
  void add(ByteView bytes) {
    const std::size_t skipped = std::min(skip_, bytes.size());
    skip_ -= skipped;
    bytes = bytes.subspan(skipped);
    if (bytes.empty()) return;
    pieces_[count_++] = {const_cast<std::byte*>(bytes.data()), bytes.size()};
    size_ += bytes.size();
  }

  std::array<iovec, 2 * kRecordsPerWrite> pieces_;
  std::size_t count_ = 0;
  std::size_t size_ = 0;
  std::size_t skip_;
};

Outbox::Record::Record(RecordKind kind, ByteView payload, std::uint64_t key) : region(key) {
  const RecordHeader header{kind, static_cast<std::uint32_t>(payload.size())};
  std::memcpy(copied.data(), &header, sizeof header);
  if (key == 0 && payload.size() <= kBareFrameSize) {
    copy_bytes(&copied[sizeof header], payload.data(), payload.size());
    copied_size += payload.size();
  } else {
    body = payload;
  }
}

void Outbox::send(RecordKind kind, ByteView payload) {
  Record record(kind, payload, 0);
  if (failure_.empty() && records_.empty()) {
    Batch batch(0);
    batch.add(record);
    const std::size_t taken = write(batch);
    if (taken == record.size()) return;
    written_ = taken;
  }
  keep(std::move(record));
}

void Outbox::add_with_push(ByteView frame, std::uint64_t key, ByteView memory) {
  add(RecordKind::kPush, bytes_of(ReadRequest{key, memory.size()}));
  add(RecordKind::kFrame, frame);
  Record data(RecordKind::kReadData, memory, key);
  data.is_pushed = true;
  keep(std::move(data));
}

void Outbox::keep(Record record) {
  if (failure_.empty()) {
    records_.push_back(std::move(record));
  } else {
    lost_bytes_ += record.size();
  }
}

void Outbox::add_reply(std::uint64_t key, ByteView memory) {
  if (failure_.empty()) replies_.push_back({key, memory});
}

bool Outbox::flush() {
  bool wrote = false;
  for (int i = 0; i < kWritesPerFlush && !empty(); ++i) {
    if (records_.empty()) queue_next_part();
    Batch batch(written_);
    if (!gather(batch)) {
      abandon("memory was withdrawn while the peer was reading it");
      break;
    }
    const std::size_t taken = write(batch);
    retire(taken);
    wrote |= taken != 0;
    if (taken < batch.size()) break;
  }
  return wrote;
}

void Outbox::abandon(std::string reason) {
  if (!failure_.empty()) return;
  failure_ = std::move(reason);
  lost_bytes_ = unacknowledged_bytes(socket_);
  for (const Record& record : records_) lost_bytes_ += record.size();
  records_.clear();
  replies_.clear();
  written_ = 0;
  // The reading half now delivers what has arrived and then meets the end, where this is reported.
  shutdown(socket_, SHUT_RDWR);
}

void Outbox::queue_next_part() {
  Reply& reply = replies_.front();
  const ByteView part = reply.rest.first(std::min(reply.rest.size(), kReadPartSize));
  records_.emplace_back(RecordKind::kReadData, part, reply.region);
  reply.rest = reply.rest.subspan(part.size());
  if (reply.rest.empty()) replies_.pop_front();
}

bool Outbox::gather(Batch& batch) {
  for (Record& record : records_) {
    if (batch.full()) break;
    if (record.region != 0 && !regions_.contains(record.region)) {
      if (!record.is_pushed) return false;
      // The message was cancelled or went another way, so the peer drops this.
      record.filler.resize(record.body.size());
      record.body = record.filler;
      record.region = 0;
    }
    batch.add(record);
  }
  return true;
}

std::size_t Outbox::write(Batch& batch) {
  has_written_ = true;
  const ssize_t taken = batch.send(socket_);
  if (taken >= 0) return taken;
  if (!is_transient(errno)) abandon("cannot send: " + explain(errno));
  return 0;
}

void Outbox::retire(std::size_t size) {
  written_ += size;
  while (!records_.empty() && written_ >= records_.front().size()) {
    written_ -= records_.front().size();
    records_.pop_front();
  }
}

}  // namespace railmpi::transport::tcp
