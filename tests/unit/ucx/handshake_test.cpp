// A rank's UCX network on loopback, and a bare worker that plays its peer by hand.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "base/system/system_loop.hpp"
#include "transport/ucx/endpoint.hpp"
#include "transport/ucx/open.hpp"

namespace railmpi::transport::ucx {
namespace {

constexpr PeerName kRank{.job = 7, .rank = 0};
constexpr PeerName kPeer{.job = 7, .rank = 1};

class OnLoopback : public testing::Test {
 protected:
  OnLoopback() {
    setenv("UCX_TLS", "tcp", 1);
    setenv("UCX_NET_DEVICES", "lo", 1);
  }
};

class UcxHandshake : public OnLoopback, Listener, Receiver {
 protected:
  ~UcxHandshake() override { peer_.disconnect(to_rank_); }

  void run_until(const std::function<bool()>& done) {
    const Instant deadline = loop_.now() + std::chrono::seconds(60);
    while (!done()) {
      if (loop_.now() > deadline) fail("it never happened");
      loop_.dispatch_control();
      network_->poll();
      peer_.progress();
    }
  }

  Bytes next_message() {
    Bytes arrivals;
    run_until([&] {
      peer_.take_arrivals(arrivals);
      return !arrivals.empty();
    });
    const ByteView first = ByteReader(arrivals).get_sized();
    return {first.begin(), first.end()};
  }

  static Greeting greeting_in(ByteView hello) {
    return ByteReader(hello.subspan(sizeof(Header))).get<Greeting>();
  }

  void greet(const Greeting& greeting, const Secret& secret) {
    const Header header{greeting.proof(secret, kPeer, kRank, address_), kPeer, 0,
                        Header::Kind::kHello};
    peer_.send(to_rank_, ByteWriter().put(header).put(greeting).view(), address_);
  }

  void send_frame(const Proof& token, int value) {
    peer_.send(to_rank_, ByteWriter().put(Header{token, kPeer}).put(value).view(), {});
  }

  Receiver& on_connected(Network&, PeerName, Connection&) override {
    is_connected_ = true;
    return *this;
  }
  void on_connect_failed(Network&, PeerName, const Rail&, std::string_view reason) override {
    ADD_FAILURE() << reason;
  }
  void on_frame(Connection&, ByteView frame) override {
    frames_.push_back(ByteReader(frame).get<int>());
  }
  void on_read_done(std::uint64_t) override {}
  void on_broken(Connection&, std::string_view reason) override { ADD_FAILURE() << reason; }

  const Secret secret_ = Secret::random();
  const Nonce nonce_ = Nonce::fresh();
  SystemLoop loop_;
  std::unique_ptr<Network> network_ = open({loop_, *this, kRank, secret_, {}}, {});
  Worker peer_;
  const Bytes address_ = peer_.address();
  ucs_status_t fault_ = UCS_OK;
  ucp_ep_h to_rank_ = peer_.connect(network_->address(), fault_);
  bool is_connected_ = false;
  std::vector<int> frames_;
};

TEST_F(UcxHandshake, WhoeverIsCalledLearnsNothingAndMustProveTheSecretOverTheNonce) {
  network_->connect(kPeer, address_, fabric::TcpRail{});
  const Bytes hello = next_message();
  EXPECT_TRUE(std::ranges::search(hello, bytes_of(secret_).first(8)).empty());
  const Nonce of_rank = greeting_in(hello).nonce;

  Header reflected = ByteReader(hello).get<Header>();
  reflected.from = kPeer;
  peer_.send(to_rank_, bytes_of(reflected), ByteView(hello).subspan(sizeof(Header)));
  greet({Nonce::fresh(), of_rank}, Secret::random());
  send_frame({}, 1);
  // A good answer to another call. The rank's reply shows that it has seen all of these.
  greet({nonce_, Nonce::fresh()}, secret_);
  EXPECT_TRUE(greeting_in(next_message()).echo == nonce_);
  EXPECT_FALSE(is_connected_);

  greet({nonce_, of_rank}, secret_);
  run_until([&] { return is_connected_; });
  EXPECT_TRUE(frames_.empty());
}

TEST_F(UcxHandshake, ACallerIsHeardOnlyWithTheTokenOfBothNonces) {
  greet({nonce_, {}}, secret_);
  const Nonce of_rank = greeting_in(next_message()).nonce;
  EXPECT_FALSE(is_connected_);

  send_frame(Proof::of(secret_, "ucx token", kPeer, kRank, nonce_, Nonce::fresh()), 1);
  send_frame(Proof::of(secret_, "ucx token", kRank, kPeer, of_rank, nonce_), 2);
  send_frame(Proof::of(secret_, "ucx token", kPeer, kRank, nonce_, of_rank), 3);
  run_until([&] { return !frames_.empty(); });
  EXPECT_EQ(frames_, std::vector{3});
}

}  // namespace
}  // namespace railmpi::transport::ucx
