#include "transport/tcp/inbox.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "transport/tcp/socket.hpp"

namespace railmpi::transport::tcp {
namespace {

// What arrives along with a header has to be copied. While a read is under way, that is kept small.
constexpr std::size_t kLookAhead = 2 * kKiB;

ssize_t receive_into(int socket, MutableBytes first, MutableBytes second) {
  if (first.empty()) return recv(socket, second.data(), second.size(), 0);
  std::array<iovec, 2> pieces{{{first.data(), first.size()}, {second.data(), second.size()}}};
  return readv(socket, pieces.data(), pieces.size());
}

}  // namespace

void Inbox::expect_reply(std::uint64_t key, MutableBytes into, std::uint64_t token) {
  reads_.push_back({key, into, token});
}

bool Inbox::receive(MutableBytes shared) {
  if (!awaited_.empty() && header_.kind == RecordKind::kReadData && !target_is_exposed())
    return false;
  const ssize_t result =
      receive_into(socket_, awaited_, reads_.empty() ? shared : shared.first(kLookAhead));
  if (result <= 0) {
    if (result == 0) {
      failure_ = "the peer closed the connection";
    } else if (!is_transient(errno)) {
      failure_ = "cannot receive: " + explain(errno);
    }
    return false;
  }
  const auto size = static_cast<std::size_t>(result);
  const std::size_t direct = std::min(size, awaited_.size());
  awaited_ = awaited_.subspan(direct);
  if (direct != 0 && awaited_.empty()) finish_payload();
  parse(shared.first(size - direct));
  return true;
}

void Inbox::parse(ByteView bytes) {
  while (!bytes.empty() && failure_.empty()) {
    const std::size_t of_header = std::min(bytes.size(), sizeof header_ - header_bytes_);
    std::memcpy(reinterpret_cast<std::byte*>(&header_) + header_bytes_, bytes.data(), of_header);
    bytes = bytes.subspan(of_header);
    header_bytes_ = (header_bytes_ + of_header) % sizeof header_;
    if (header_bytes_ != 0 || !accept_header()) return;

    const ByteView payload = bytes.first(std::min<std::size_t>(bytes.size(), header_.size));
    bytes = bytes.subspan(payload.size());
    if (payload.size() == header_.size && header_.kind != RecordKind::kReadData) [[likely]] {
      hand_over(payload);
    } else {
      begin_payload(payload);
    }
  }
}

bool Inbox::accept_header() {
  const std::size_t size = header_.size;
  switch (header_.kind) {
    case RecordKind::kFrame:
      if (size <= kLargestFrameSize) return true;
      break;
    case RecordKind::kReadRequest:
      if (size == sizeof(ReadRequest)) return true;
      break;
    case RecordKind::kReadData:
      if (!reads_.empty() && size != 0 && size <= reads_.front().rest.size())
        return target_is_exposed();
      break;
  }
  failure_ = fmt::format("the peer sent a record that makes no sense here: kind {}, {} bytes",
                         static_cast<std::uint32_t>(header_.kind), size);
  return false;
}

void Inbox::begin_payload(ByteView start) {
  if (header_.kind == RecordKind::kReadData) {
    MutableBytes& rest = reads_.front().rest;
    awaited_ = rest.first(header_.size);
    rest = rest.subspan(header_.size);
  } else {
    partial_.resize(header_.size);
    awaited_ = partial_;
  }
  copy_bytes(awaited_.data(), start.data(), start.size());
  awaited_ = awaited_.subspan(start.size());
  if (awaited_.empty()) finish_payload();
}

void Inbox::finish_payload() {
  if (header_.kind != RecordKind::kReadData) {
    hand_over(std::exchange(partial_, {}));
  } else if (reads_.front().rest.empty()) {
    const std::uint64_t token = reads_.front().token;
    reads_.pop_front();
    handler_.on_read_done(token);
  }
}

void Inbox::hand_over(ByteView payload) {
  if (header_.kind == RecordKind::kFrame) {
    handler_.on_frame(payload);
  } else {
    handler_.on_read_request(ByteReader(payload).get<ReadRequest>());
  }
}

bool Inbox::target_is_exposed() {
  if (regions_.contains(reads_.front().region)) return true;
  failure_ = "the target of a read was withdrawn before the read had finished";
  return false;
}

}  // namespace railmpi::transport::tcp
