// Frames and reads on connections that are established.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "unit/tcp/harness.hpp"

namespace railmpi::transport::tcp {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// More than the sockets between two ranks hold.
constexpr std::size_t kLarge = 3 * kReadPartSize + 5;

class Transfer : public TcpTest {
 protected:
  void SetUp() override { join(a_, b_); }

  // Posts `count` frames of the largest size, which stay in `sent_`.
  void flood(std::size_t count) {
    for (unsigned i = 0; i < count; ++i) {
      ASSERT_TRUE(a_.connection().post(sent_.emplace_back(pattern(kLargestFrameSize, i))));
    }
  }

  // b_ starts to read all of `source_` from a_.
  void start_read(std::size_t size) {
    source_ = pattern(size, 1);
    target_.assign(size, std::byte{});
    source_region_ = a_.connection().expose(source_, Access::kSource);
    target_region_ = b_.connection().expose(target_, Access::kTarget);
    b_.connection().read(source_region_->key(), target_, *target_region_, 5);
  }

  // a_ exposes `source_`, and sends a frame as if to tell of it.
  void announce(std::size_t size) {
    source_ = pattern(size, ++announced_);
    target_.assign(size, std::byte{});
    source_region_ = a_.connection().expose(source_, Access::kSource);
    a_.connection().post(text_bytes("RTS"));
  }

  void read_announced() {
    target_region_ = b_.connection().expose(target_, Access::kTarget);
    b_.connection().read(source_region_->key(), target_, *target_region_, announced_);
  }

  // Says whether it came while a_ did nothing.
  bool finish_read() {
    a_.stopped = true;
    settle();
    const bool was_pushed = b_.reads.size() == announced_;
    a_.stopped = false;
    EXPECT_TRUE(run_until([&] { return b_.reads.size() == announced_; }));
    EXPECT_TRUE(target_ == source_);
    return was_pushed;
  }

  bool run_until_both_break() {
    return run_until([&] { return !a_.breaks.empty() && !b_.breaks.empty(); });
  }

  Rank& a_ = add_rank();
  Rank& b_ = add_rank();
  std::vector<Bytes> sent_;
  unsigned announced_ = 0;
  Bytes source_;
  Bytes target_;
  std::unique_ptr<Region> source_region_;
  std::unique_ptr<Region> target_region_;
};

TEST_F(Transfer, FramesOfEverySizeArriveInOrderThroughSmallBuffers) {
  shrink_socket_buffers();
  for (const std::size_t size : {kLargestFrameSize, 0UL, 1UL, 16UL, 17UL, 4095UL, 40000UL, 8UL}) {
    for (unsigned i = 0; i < 10; ++i) {
      ASSERT_TRUE(a_.connection().post(sent_.emplace_back(pattern(size, i))));
      if (i % 3 == 0) step();
    }
  }
  ASSERT_TRUE(run_until([&] { return b_.frames.size() == sent_.size(); }));
  EXPECT_TRUE(b_.frames == sent_);
}

TEST_F(Transfer, PostNeedsNoFurtherCall) {
  a_.connection().post(text_bytes("now"));
  a_.stopped = true;
  EXPECT_TRUE(run_until([&] { return b_.frames.size() == 1; }));
}

TEST_F(Transfer, BareFramesAreCopiedAndTheirQueueIsBounded) {
  shrink_socket_buffers();
  flood(8);
  std::uint64_t count = 0;
  while (a_.connection().post(bytes_of(count))) ASSERT_LT(++count, 100'000U);
  ASSERT_TRUE(run_until([&] { return b_.frames.size() == 8 + count; }));
  for (std::uint64_t i = 0; i < count; ++i)
    ASSERT_EQ(ByteReader(b_.frames[8 + i]).get<std::uint64_t>(), i);
  EXPECT_TRUE(a_.connection().post(bytes_of(count)));
}

TEST_F(Transfer, AFrameThePeerHasSeenIsNotLookedAtAgain) {
  shrink_socket_buffers();
  std::vector<Mapping> frames(8);
  for (Mapping& frame : frames) {
    frame = Mapping::anonymous(kLargestFrameSize);
    a_.connection().post(frame.bytes());
  }
  b_.after_frame = [&](Connection&, ByteView) {
    mprotect(frames[b_.frames.size() - 1].data(), kLargestFrameSize, PROT_NONE);
  };
  EXPECT_TRUE(run_until([&] { return b_.frames.size() == frames.size(); }));
  EXPECT_THAT(a_.breaks, IsEmpty());
}

TEST_F(Transfer, ABacklogDrainsWhileTheSenderComputes) {
  shrink_socket_buffers();
  flood(16);
  EXPECT_EQ(a_.backlogs, 1);
  a_.computes = a_.is_taken_over = true;
  a_.network->arm();
  ASSERT_TRUE(run_until([&] { return b_.frames.size() == sent_.size(); }));
  EXPECT_TRUE(b_.frames == sent_);
  EXPECT_EQ(a_.backlogs, 0);
}

TEST_F(Transfer, AnArrivalWakesARankThatSleeps) {
  b_.network->arm();
  EXPECT_FALSE(b_.network->poll());
  a_.connection().post(text_bytes("wake up"));
  while (b_.frames.empty()) ASSERT_TRUE(b_.loop.dispatch(std::chrono::seconds(30)));
  EXPECT_FALSE(b_.loop.dispatch(Duration::zero()));
}

TEST_F(Transfer, APeerThatHadAllTheTrafficStillWakesARankAndLetsOthersSpeak) {
  Rank& c = add_rank();
  join(c, b_);
  const auto hear = [&](Rank& speaker, int count) {
    for (int i = 0; i < count; ++i) {
      speaker.connection().post(text_bytes("word"));
      b_.frames.clear();
      while (b_.frames.empty()) b_.network->poll();
    }
  };
  hear(a_, 200);
  hear(c, 200);
  hear(a_, 200);
  EXPECT_EQ(b_.network->arm(), kForever);
  EXPECT_FALSE(b_.network->poll());
  a_.connection().post(text_bytes("wake up"));
  while (b_.frames.size() < 2) ASSERT_TRUE(b_.loop.dispatch(std::chrono::seconds(30)));
}

TEST_F(Transfer, ASourceIsPushedBehindTheNextFrame) {
  b_.after_frame = [&](Connection&, ByteView) { read_announced(); };
  for (const std::size_t size : {1UL, 20000UL, 100UL}) {
    announce(size);
    EXPECT_TRUE(finish_read()) << size;
  }
  shrink_socket_buffers();
  announce(kDefaultTunables.tcp_push_limit / 2);
  EXPECT_EQ(a_.backlogs, 1);
  finish_read();
}

TEST_F(Transfer, APushWaitsUntilTheNextPollForItsRead) {
  announce(100);
  while (b_.frames.empty()) b_.network->poll();
  read_announced();
  // So that the next has no pause, a_ has yet to hear that this was dropped.
  const Bytes first = std::move(source_);
  const Bytes first_target = std::move(target_);
  const auto regions = std::pair(std::move(source_region_), std::move(target_region_));
  announce(20000);
  while (b_.frames.size() < 2) b_.network->poll();
  read_announced();
  while (b_.reads.empty()) b_.network->poll();
  EXPECT_TRUE(target_ == source_);
  ASSERT_TRUE(run_until([&] { return b_.reads.size() == 2; }));
  EXPECT_THAT(b_.reads, ElementsAre(2, 1));
  EXPECT_TRUE(first_target == first);
}

TEST_F(Transfer, PushingPausesAfterADrop) {
  announce(20000);
  settle();
  read_announced();
  EXPECT_FALSE(finish_read());
  b_.after_frame = [&](Connection&, ByteView) { read_announced(); };
  do {
    ASSERT_LT(announced_, 100U);
    announce(20000);
  } while (!finish_read());
  EXPECT_GT(announced_, 10U);
}

TEST_F(Transfer, APushIsDroppedByAReadOfAPart) {
  b_.after_frame = [&](Connection&, ByteView) {
    target_.resize(5000);
    read_announced();
  };
  announce(20000);
  ASSERT_TRUE(run_until([&] { return !b_.reads.empty(); }));
  EXPECT_TRUE(target_ == Bytes(source_.begin(), source_.begin() + 5000));
}

TEST_F(Transfer, ASourceMayBeWithdrawnDuringAPushThatNobodyWants) {
  shrink_socket_buffers();
  announce(kDefaultTunables.tcp_push_limit);
  EXPECT_EQ(a_.backlogs, 1);
  source_region_.reset();
  source_ = Bytes();
  a_.connection().post(text_bytes("next"));
  ASSERT_TRUE(run_until([&] { return b_.frames.size() == 2; }));
  EXPECT_EQ(bytes_text(b_.frames[1]), "next");
  EXPECT_THAT(a_.breaks, IsEmpty());
}

TEST_F(Transfer, ABusyPeerDoesNotStarveAnother) {
  Rank& c = add_rank();
  join(c, b_);
  bool heard_c = false;
  b_.after_frame = [&](Connection&, ByteView frame) { heard_c |= bytes_text(frame) == "c"; };
  for (int i = 0; i < 100; ++i) {
    if (i == 50) c.connection().post(text_bytes("c"));
    a_.connection().post(text_bytes("a"));
    b_.network->poll();
  }
  EXPECT_TRUE(heard_c);
}

TEST_F(Transfer, ReadsFinishInOrderBothWaysAmongFrames) {
  const std::vector<std::size_t> sizes{kLarge, 1, 16, 5000, kReadPartSize};
  Bytes source = pattern(kLarge, 3);
  std::list<Bytes> targets;
  std::vector<std::unique_ptr<Region>> regions;
  for (const auto& [reader, owner] : {std::pair(&a_, &b_), std::pair(&b_, &a_)}) {
    const RemoteKey key =
        regions.emplace_back(owner->connection().expose(source, Access::kSource))->key();
    for (const std::size_t size : sizes) {
      Bytes& target = targets.emplace_back(size);
      regions.push_back(reader->connection().expose(target, Access::kTarget));
      reader->connection().read(key, target, *regions.back(), size);
      reader->connection().post(text_bytes("between"));
    }
  }
  ASSERT_TRUE(run_until([&] { return a_.reads.size() + b_.reads.size() == targets.size(); }));
  EXPECT_EQ(a_.reads, sizes);
  EXPECT_EQ(b_.reads, sizes);
  EXPECT_EQ(a_.frames.size(), sizes.size());
  for (const Bytes& target : targets)
    EXPECT_EQ(std::memcmp(target.data(), source.data(), target.size()), 0);
}

TEST_F(Transfer, AFrameOvertakesALongRead) {
  shrink_socket_buffers();
  start_read(kLarge);
  ASSERT_TRUE(run_until([&] { return target_[0] == source_[0]; }));
  a_.connection().post(text_bytes("urgent"));
  ASSERT_TRUE(run_until([&] { return !b_.frames.empty(); }));
  EXPECT_THAT(b_.reads, IsEmpty());
  ASSERT_TRUE(run_until([&] { return !b_.reads.empty(); }));
  EXPECT_TRUE(target_ == source_);
}

TEST_F(Transfer, AReadFinishesWhileBothRanksCompute) {
  start_read(kLarge);
  for (Rank* rank : {&a_, &b_}) {
    rank->computes = rank->is_taken_over = true;
    rank->network->arm();
  }
  ASSERT_TRUE(run_until([&] { return !b_.reads.empty(); }));
  EXPECT_TRUE(target_ == source_);
}

TEST_F(Transfer, ASourceThatIsWithdrawnIsNotTouched) {
  shrink_socket_buffers();
  start_read(kLarge);
  ASSERT_TRUE(run_until([&] { return target_[0] == source_[0]; }));
  source_region_.reset();
  source_ = Bytes();
  ASSERT_TRUE(run_until_both_break());
  EXPECT_THAT(a_.breaks, ElementsAre(HasSubstr("withdrawn")));
  EXPECT_THAT(b_.reads, IsEmpty());
}

TEST_F(Transfer, ATargetThatIsWithdrawnIsNotTouched) {
  shrink_socket_buffers();
  start_read(kLarge);
  ASSERT_TRUE(run_until([&] { return target_[0] == source_[0]; }));
  target_region_.reset();
  const Bytes before = target_;
  ASSERT_TRUE(run_until_both_break());
  EXPECT_THAT(b_.breaks, ElementsAre(HasSubstr("withdrawn")));
  EXPECT_TRUE(target_ == before);
}

TEST_F(Transfer, AReadOutsideItsTargetBreaksTheConnection) {
  start_read(100);
  Bytes elsewhere(100);
  b_.connection().read(source_region_->key(), elsewhere, *target_region_, 6);
  EXPECT_THAT(b_.breaks, IsEmpty());
  ASSERT_TRUE(run_until_both_break());
  EXPECT_THAT(b_.breaks, ElementsAre(HasSubstr("outside its target")));
}

TEST_F(Transfer, APeerReadsOnlyWhatIsExposedToIt) {
  Bytes memory = pattern(100, 1);
  const auto refusal_of = [&](Access access, bool to_other_peer, std::uint64_t size) {
    const Fd peer = impersonate_peer(b_);
    const auto region =
        (to_other_peer ? b_.connections.front() : b_.connections.back())->expose(memory, access);
    const RecordHeader header{RecordKind::kReadRequest, sizeof(ReadRequest)};
    write_all(peer, ByteWriter().put(header).put(ReadRequest{region->key().key, size}).view());
    run_until([&] { return !b_.breaks.empty(); });
    return std::exchange(b_.breaks, {});
  };
  const auto refused = ElementsAre(HasSubstr("not exposed"));
  EXPECT_THAT(refusal_of(Access::kSource, false, 101), refused);
  EXPECT_THAT(refusal_of(Access::kSource, false, UINT64_MAX), refused);
  EXPECT_THAT(refusal_of(Access::kSource, true, 100), refused);
  EXPECT_THAT(refusal_of(Access::kTarget, false, 100), refused);
}

TEST_F(Transfer, RecordsThatMakeNoSenseBreakOnlyTheirConnection) {
  for (const RecordHeader header : {RecordHeader{RecordKind::kFrame, kLargestFrameSize + 1},
                                    {RecordKind::kFrame, UINT32_MAX},
                                    {RecordKind::kReadRequest, 3},
                                    {RecordKind::kReadData, 8},
                                    {RecordKind::kPush, 8},
                                    {RecordKind::kPushDropped, 8},
                                    {RecordKind{}, 0}}) {
    const Fd peer = impersonate_peer(b_);
    write_all(peer, bytes_of(header));
    ASSERT_TRUE(run_until([&] { return is_closed(peer); }));
    EXPECT_THAT(std::exchange(b_.breaks, {}), ElementsAre(HasSubstr("makes no sense")));
  }
  a_.connection().post(text_bytes("still here"));
  EXPECT_TRUE(run_until([&] { return b_.frames.size() == 1; }));
}

TEST_F(Transfer, AReplyLongerThanItsReadIsRefused) {
  const Fd peer = impersonate_peer(b_);
  Bytes memory(16);
  const auto region = b_.connections.back()->expose(memory, Access::kTarget);
  b_.connections.back()->read({}, MutableBytes(memory).first(8), *region, 1);
  write_all(peer,
            ByteWriter().put(RecordHeader{RecordKind::kReadData, 9}).put_raw(pattern(9, 1)).view());
  ASSERT_TRUE(run_until([&] { return !b_.breaks.empty(); }));
  EXPECT_EQ(memory, Bytes(16));
}

TEST_F(Transfer, RecordsMayBeCutAnywhere) {
  const Fd peer = impersonate_peer(b_);
  const std::vector<Bytes> frames{pattern(5, 1), {}, pattern(30, 2)};
  const Bytes data = pattern(20, 3);
  ByteWriter records;
  for (const Bytes& frame : frames) {
    records.put(RecordHeader{RecordKind::kFrame, static_cast<std::uint32_t>(frame.size())})
        .put_raw(frame);
    if (frame.empty())
      records.put(RecordHeader{RecordKind::kReadData, 12}).put_raw(ByteView(data).first(12));
  }
  records.put(RecordHeader{RecordKind::kReadData, 8}).put_raw(ByteView(data).last(8));

  for (std::size_t piece = 1; piece <= records.view().size(); ++piece) {
    Bytes target(data.size());
    const auto region = b_.connections.back()->expose(target, Access::kTarget);
    b_.connections.back()->read({}, target, *region, piece);
    for (ByteView rest = records.view(); !rest.empty();
         rest = rest.subspan(std::min(piece, rest.size()))) {
      write_all(peer, rest.first(std::min(piece, rest.size())));
      a_.connection().post({});  // another connection uses the shared buffer in between
      step();
    }
    ASSERT_TRUE(run_until([&] { return b_.reads.size() == piece; }));
    settle();
    ASSERT_EQ(target, data);
    std::erase(b_.frames, Bytes());
    ASSERT_THAT(std::exchange(b_.frames, {}), ElementsAre(frames[0], frames[2]));
  }
}

TEST_F(Transfer, ABrokenConnectionSaysHowFarItsReadsGot) {
  ByteWriter records;
  records.put(RecordHeader{RecordKind::kReadData, 12}).put_raw(Bytes(12, std::byte{1}));
  records.put(RecordHeader{RecordKind::kFrame, 9}).put_raw(pattern(9, 1));
  records.put(RecordHeader{RecordKind::kReadData, 8}).put_raw(Bytes(8, std::byte{1}));
  for (std::size_t sent = 0; sent < records.view().size(); ++sent) {
    const Fd peer = impersonate_peer(b_);
    Bytes target(40);
    const auto region = b_.connections.back()->expose(target, Access::kTarget);
    b_.connections.back()->read({}, MutableBytes(target).first(20), *region, 1);
    b_.connections.back()->read({}, MutableBytes(target).last(20), *region, 2);
    write_all(peer, records.view().first(sent));
    shutdown(peer.get(), SHUT_WR);
    ASSERT_TRUE(run_until([&] { return b_.breaks.size() > sent; }));
    EXPECT_THAT(b_.placed_at_break, ElementsAre(0, std::ranges::count(target, std::byte{1}), 0));
  }
}

TEST_F(Transfer, WhatAPeerSentBeforeItClosedIsDelivered) {
  a_.connection().post(text_bytes("last words"));
  a_.network.reset();
  // The second of these meets a reset, which must not raise SIGPIPE.
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(b_.connection().post(text_bytes("too late")));
  EXPECT_THAT(b_.breaks, IsEmpty());
  ASSERT_TRUE(run_until([&] { return !b_.breaks.empty(); }));
  settle();
  EXPECT_EQ(b_.frames.size(), 1U);
  EXPECT_EQ(b_.breaks.size(), 1U);
  EXPECT_FALSE(b_.loop.dispatch(Duration::zero()));
}

TEST_F(Transfer, BothEndsSendAtOnceAndKeepAlive) {
  const auto option = [](int fd, int level, int name) {
    int value = -1;
    socklen_t size = sizeof value;
    getsockopt(fd, level, name, &value, &size);
    return value;
  };
  ASSERT_EQ(connected_sockets().size(), 2U);
  for (const int fd : connected_sockets()) {
    EXPECT_EQ(option(fd, IPPROTO_TCP, TCP_NODELAY), 1);
    EXPECT_EQ(option(fd, SOL_SOCKET, SO_KEEPALIVE), 1);
    EXPECT_EQ(option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT), 0);
    std::array<char, 17> congestion_control{};
    socklen_t size = congestion_control.size() - 1;
    getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, congestion_control.data(), &size);
    EXPECT_STRNE(congestion_control.data(), "bbr");
  }
}

}  // namespace
}  // namespace railmpi::transport::tcp
