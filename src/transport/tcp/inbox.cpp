#include "transport/tcp/inbox.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "transport/tcp/socket.hpp"

namespace railmpi::transport::tcp {
namespace {

// What arrives along with a header has to be copied. While reads are likely, that is kept small.
constexpr std::size_t kLookAhead = 2 * kKiB;
// While more waits it reads on to this amount, so that the answers to several messages leave
// together.
constexpr std::size_t kBytesPerReceive = 512 * kKiB;

ssize_t receive_into(int socket, MutableBytes first, MutableBytes second) {
  if (first.empty()) return recv(socket, second.data(), second.size(), 0);
  std::array<iovec, 2> pieces{{{first.data(), first.size()}, {second.data(), second.size()}}};
  return readv(socket, pieces.data(), pieces.size());
}

}  // namespace

bool Inbox::expect_reply(const ReadRequest& request, std::uint64_t key, MutableBytes into,
                         std::uint64_t token) {
  const bool is_pushed = push_ && !push_->is_wanted && push_->of == request;
  if (is_pushed) push_->is_wanted = true;
  reads_.insert(is_pushed ? reads_.begin() : reads_.end(), {key, into, token, into.size()});
  return is_pushed;
}

std::size_t Inbox::bytes_placed_by(std::uint64_t token) const {
  const auto read = std::ranges::find(reads_, token, &Read::token);
  if (read == reads_.end()) return 0;
  const bool is_arriving = read == reads_.begin() && header_.kind == RecordKind::kReadData;
  return read->size - read->rest.size() - (is_arriving ? awaited_.size() : 0);
}

bool Inbox::receive(MutableBytes shared) {
  if (push_ && push_->start) [[unlikely]] {
    begin_push(Bytes(std::move(*push_->start)));
    if (!failure_.empty()) return false;
  }
  for (std::size_t total = 0;;) {
    const MutableBytes room = shared.first(std::min(shared.size(), look_ahead()));
    const std::size_t most = awaited_.size() + room.size();
    const std::size_t size = receive_once(room);
    total += size;
    if (size < most || total >= kBytesPerReceive || !failure_.empty() || (push_ && push_->start))
      return total != 0;
  }
}

std::size_t Inbox::receive_once(MutableBytes shared) {
  if (!awaited_.empty() && header_.kind == RecordKind::kReadData && !target_is_exposed()) return 0;
  const ssize_t result = receive_into(socket_, awaited_, shared);
  if (result <= 0) {
    if (result == 0) {
      failure_ = "the peer closed the connection";
    } else if (!is_transient(errno)) {
      failure_ = "cannot receive: " + explain(errno);
    }
    return 0;
  }
  const auto size = static_cast<std::size_t>(result);
  const std::size_t direct = std::min(size, awaited_.size());
  awaited_ = awaited_.subspan(direct);
  if (direct != 0 && awaited_.empty()) finish_payload();
  const std::size_t dropped = std::min(size - direct, bytes_to_drop_);
  bytes_to_drop_ -= dropped;
  parse(shared.subspan(dropped, size - direct - dropped));
  return size;
}

std::size_t Inbox::look_ahead() const {
  return reads_.empty() && !peer_pushes_ ? SIZE_MAX : bytes_to_drop_ + kLookAhead;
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
    } else if (!push_ || header_.kind != RecordKind::kReadData) {
      begin_payload(payload);
    } else if (push_->is_wanted || payload.size() == header_.size) {
      begin_push(payload);
    } else {
      push_->start.emplace(payload.begin(), payload.end());
    }
  }
}

void Inbox::begin_push(ByteView start) {
  if (!std::exchange(push_, {}).value().is_wanted) {
    bytes_to_drop_ = header_.size - start.size();
    handler_.on_push_unwanted();
  } else if (target_is_exposed()) {
    begin_payload(start);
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
      if (push_) {
        if (size == push_->of.size) return true;
      } else if (!reads_.empty() && size != 0 && size <= reads_.front().rest.size()) {
        return target_is_exposed();
      }
      break;
    case RecordKind::kPush:
      if (size == sizeof(ReadRequest) && !push_) return true;
      break;
    case RecordKind::kPushDropped:
      if (size == 0) return true;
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
    if (!push_) peer_pushes_ = false;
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
  } else if (header_.kind == RecordKind::kReadRequest) {
    handler_.on_read_request(ByteReader(payload).get<ReadRequest>());
  } else if (header_.kind == RecordKind::kPush) {
    push_ = Push{.of = ByteReader(payload).get<ReadRequest>()};
    peer_pushes_ = true;
  } else {
    handler_.on_push_dropped();
  }
}

bool Inbox::target_is_exposed() {
  if (regions_.contains(reads_.front().region)) return true;
  failure_ = "the target of a read was withdrawn before the read had finished";
  return false;
}

}  // namespace railmpi::transport::tcp
