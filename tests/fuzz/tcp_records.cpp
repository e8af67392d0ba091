// However a TCP stream is cut up, it yields the same records, and a read fills only its own target.
// The input's first byte is the size of the pieces.
#include <sys/socket.h>

#include "base/handles.hpp"
#include "fuzz/target.hpp"
#include "transport/tcp/inbox.hpp"

namespace railmpi::fuzz {
namespace {

namespace tcp = transport::tcp;

constexpr std::size_t kReadSize = 24;

struct Transcript final : tcp::Inbox::Handler {
  void on_frame(ByteView frame) override { records.put_sized(frame); }
  void on_read_request(const tcp::ReadRequest& request) override { records.put(request); }
  void on_read_done(std::uint64_t token) override { records.put(token); }
  void on_push_unwanted() override { records.put_text("unwanted"); }
  void on_push_dropped() override { records.put_text("dropped"); }

  ByteWriter records;
};

Bytes transcript_of(ByteView stream, std::size_t piece_size) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  const Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  transport::Regions regions;
  Transcript transcript;
  tcp::Inbox inbox(ours.get(), regions, transcript);
  Bytes target(kReadSize);
  Bytes shared(4 * kKiB);
  const auto region = regions.expose(target, transport::Access::kTarget, {});
  inbox.expect_reply({1, kReadSize}, region->key().key, target, 7);
  while (!stream.empty() && inbox.failure().empty()) {
    const ssize_t sent = send(theirs.get(), stream.data(), std::min(stream.size(), piece_size), 0);
    require(sent > 0);
    stream = stream.subspan(sent);
    while (inbox.failure().empty() && inbox.receive(shared)) continue;
  }
  return transcript.records.put_raw(target).put_text(inbox.failure()).take();
}

void read_tcp_stream(ByteView input) {
  if (input.empty()) return;
  const ByteView stream = input.subspan(1);
  const std::size_t piece_size = 1 + stream.size() / 16 + static_cast<std::size_t>(input[0]);
  require(transcript_of(stream, piece_size) == transcript_of(stream, SIZE_MAX));
}

std::vector<Bytes> tcp_streams() {
  ByteWriter stream;
  stream.put<std::uint8_t>(0);
  stream.put(tcp::RecordHeader{tcp::RecordKind::kFrame, 8}).put(1.0);
  stream.put(tcp::RecordHeader{tcp::RecordKind::kReadData, 16}).put(2.0).put(3.0);
  stream.put(tcp::RecordHeader{tcp::RecordKind::kReadRequest, 16}).put(tcp::ReadRequest{1, 9});
  stream.put(tcp::RecordHeader{tcp::RecordKind::kReadData, 8}).put(4.0);
  stream.put(tcp::RecordHeader{tcp::RecordKind::kPush, 16}).put(tcp::ReadRequest{2, 16});
  stream.put(tcp::RecordHeader{tcp::RecordKind::kReadData, 16}).put(5.0).put(6.0);
  stream.put(tcp::RecordHeader{tcp::RecordKind::kPushDropped, 0});
  return {stream.take()};
}

}  // namespace

const Target kTcpRecords{"tcp-records", read_tcp_stream, tcp_streams};

}  // namespace railmpi::fuzz
