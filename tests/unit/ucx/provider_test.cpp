// Ranks' UCX providers on loopback, and a bare worker that plays a peer by hand.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "base/system/system_loop.hpp"
#include "transport/ucx/wire.hpp"

namespace railmpi::transport::ucx {

extern const ProviderType kProviderType;

namespace {

constexpr PeerName kRank{.job = 7, .rank = 0};
constexpr PeerName kPeer{.job = 7, .rank = 1};

class Rank final : Sink {
 public:
  Rank(EventLoop& loop, PeerName self, const Secret& secret) {
    job_.self = self;
    job_.secret = secret;
    provider = kProviderType.open(
        {.loop = loop,
         .settings = settings_,
         .job = job_,
         .sink = this,
         .on_contact = [this](PeerName) { is_connected = true; },
         .on_failed = [this](PeerName, std::string_view reason) { failure = reason; }});
    provider->start({});
  }
  ~Rank() { provider.reset(); }

  void poll() const {
    provider->check_health();
    provider->poll();
  }

  std::unique_ptr<Provider> provider;
  bool is_connected = false;
  std::string failure;
  // The number with which each began.
  std::vector<int> frames;
  std::vector<std::uint64_t> reads;

 private:
  bool on_frame(PeerName /*from*/, ByteView frame) override {
    frames.push_back(ByteReader(frame).get<int>());
    return true;
  }
  void on_read_done(PeerName /*from*/, std::uint64_t token) override { reads.push_back(token); }

  Settings settings_;
  bootstrap::Job job_;
};

class OnLoopback : public testing::Test {
 protected:
  OnLoopback() {
    setenv("UCX_TLS", "tcp", 1);
    setenv("UCX_NET_DEVICES", "lo", 1);
    // Small frames are then complete before the large ones that precede them.
    setenv("UCX_RNDV_THRESH", "4096", 1);
  }

  virtual void poll() = 0;
  void run_until(const std::function<bool()>& done) {
    const Instant deadline = loop_.now() + std::chrono::seconds(60);
    while (!done()) {
      if (loop_.now() > deadline) fail("it never happened");
      loop_.dispatch_control();
      poll();
    }
  }

  const Secret secret_ = Secret::random();
  SystemLoop loop_;
};

class UcxPair : public OnLoopback {
 protected:
  void poll() override {
    rank_.poll();
    if (peer_.provider) peer_.poll();
  }

  void send(int number, std::size_t size) {
    std::byte* frame = nullptr;
    run_until([&] { return (frame = to_peer_.reserve(size)) != nullptr; });
    std::memcpy(frame, &number, sizeof number);
    to_peer_.commit(size);
  }

  Rank rank_{loop_, kRank, secret_};
  Rank peer_{loop_, kPeer, secret_};
  Endpoint& to_peer_ = rank_.provider->endpoint_to(kPeer, peer_.provider->address());
  Endpoint& to_rank_ = peer_.provider->endpoint_to(kRank, rank_.provider->address());
};

TEST_F(UcxPair, FramesOfMixedSizesKeepTheirOrder) {
  EXPECT_EQ(to_rank_.reserve(1), nullptr) << "both ends call at once";
  std::vector<int> sent;
  for (int number = 0; number < 2000; ++number) {
    send(sent.emplace_back(number), number % 3 == 0 ? to_peer_.eager_limit + kHeaderRoom : 8);
  }
  run_until([&] { return peer_.frames.size() == sent.size(); });
  EXPECT_EQ(peer_.frames, sent);
}

TEST_F(UcxPair, EachReadGetsItsOwnData) {
  send(0, 8);
  run_until([&] { return !peer_.frames.empty(); });
  std::array sources{Bytes(kMiB, std::byte{1}), Bytes(100, std::byte{2})};
  std::array targets{Bytes(kMiB), Bytes(100)};
  std::vector<std::unique_ptr<Region>> regions;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const RemoteKey key = regions.emplace_back(to_peer_.expose(sources[i], Access::kSource))->key();
    to_rank_.read(key, targets[i],
                  *regions.emplace_back(to_rank_.expose(targets[i], Access::kTarget)), i);
  }
  run_until([&] { return peer_.reads.size() == sources.size(); });
  EXPECT_TRUE(targets == sources);
}

TEST_F(UcxPair, AReadOfWhatIsNotExposedFailsThePeer) {
  send(0, 8);
  run_until([&] { return !peer_.frames.empty(); });
  Bytes target(100);
  to_rank_.read({.key = 99}, target, *to_rank_.expose(target, Access::kTarget), 0);
  run_until([&] { return !rank_.failure.empty(); });
  EXPECT_TRUE(peer_.reads.empty());
  EXPECT_EQ(to_peer_.reserve(8), nullptr);
}

TEST_F(UcxPair, APeerThatHasGoneIsReported) {
  send(0, 8);
  run_until([&] { return !peer_.frames.empty(); });
  peer_.provider.reset();
  run_until([&] {
    if (to_peer_.reserve(0) != nullptr) to_peer_.commit(0);
    return !rank_.failure.empty();
  });
  EXPECT_EQ(to_peer_.reserve(8), nullptr);
}

class UcxHandshake : public OnLoopback {
 protected:
  ~UcxHandshake() override {
    peer_.disconnect(to_rank_);
    peer_.abandon(sends_);
  }

  void poll() override {
    rank_.poll();
    peer_.progress();
  }

  Bytes next_message() {
    Transfers arrivals;
    run_until([&] { return peer_.receive_any(arrivals, kLargestMessage); });
    run_until([&] { return peer_.status_of(arrivals.front()) != UCS_INPROGRESS; });
    return bootstrap::copy_of(arrivals.front().contents());
  }

  void send(Tag tag, ByteView message) {
    Transfer& transfer = peer_.add_to(sends_);
    std::ranges::copy(message, transfer.make_room(message.size()));
    peer_.send(transfer, to_rank_, tag, transfer.contents());
  }

  void greet(const Nonce& nonce, const Nonce& echo, const Secret& secret) {
    Hello hello{kPeer, nonce, echo};
    hello.proof = hello.proof_for(kRank, address_, secret);
    send(kHelloTag, ByteWriter().put(hello).put_raw(address_).view());
  }

  const Nonce nonce_ = Nonce::fresh();
  Rank rank_{loop_, kRank, secret_};
  Worker peer_;
  Transfers sends_;
  const Bytes address_ = peer_.address();
  ucs_status_t fault_ = UCS_OK;
  ucp_ep_h to_rank_ = peer_.connect(rank_.provider->address(), fault_);
};

TEST_F(UcxHandshake, WhoeverIsCalledLearnsNothingAndMustProveTheSecretOverTheNonce) {
  EXPECT_EQ(rank_.provider->endpoint_to(kPeer, address_).reserve(8), nullptr);
  const Bytes message = next_message();
  EXPECT_TRUE(std::ranges::search(message, bytes_of(secret_).first(8)).empty());
  const auto hello = ByteReader(message).get<Hello>();

  Hello reflected = hello;
  reflected.from = kPeer;
  send(kHelloTag,
       ByteWriter().put(reflected).put_raw(ByteView(message).subspan(sizeof hello)).view());
  greet(Nonce::fresh(), hello.nonce, Secret::random());
  send(kFrame, bytes_of(1));
  // A good answer to another call. The rank's reply shows that it has seen all of these.
  greet(nonce_, Nonce::fresh(), secret_);
  EXPECT_TRUE(ByteReader(next_message()).get<Hello>().echo == nonce_);
  EXPECT_FALSE(rank_.is_connected);

  greet(nonce_, hello.nonce, secret_);
  run_until([&] { return rank_.is_connected; });
  EXPECT_TRUE(rank_.frames.empty());
}

TEST_F(UcxHandshake, ACallerIsHeardOnlyWithTheTokenOfBothNonces) {
  greet(nonce_, {}, secret_);
  const Nonce of_rank = ByteReader(next_message()).get<Hello>().nonce;
  EXPECT_FALSE(rank_.is_connected);

  send(token_of(secret_, kPeer, kRank, nonce_, Nonce::fresh()) | kFrame, bytes_of(1));
  send(token_of(secret_, kRank, kPeer, of_rank, nonce_) | kFrame, bytes_of(2));
  send(token_of(secret_, kPeer, kRank, nonce_, of_rank) | kFrame, bytes_of(3));
  run_until([&] { return !rank_.frames.empty(); });
  EXPECT_EQ(rank_.frames, std::vector{3});
}

}  // namespace
}  // namespace railmpi::transport::ucx
