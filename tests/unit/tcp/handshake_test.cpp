// How connections come about, and how they fail to.
#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>
// After the C library's headers, to which it defers.
#include <linux/ipv6.h>

#include "transport/tcp/acceptor.hpp"
#include "unit/tcp/harness.hpp"

namespace railmpi::transport::tcp {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Duration kBrief = std::chrono::milliseconds(30);
constexpr PeerName kNobody{.job = 7, .rank = 50};

class Handshake : public TcpTest {
 protected:
  std::string failure_of(Rank& rank) {
    EXPECT_THAT(rank.failures, IsEmpty()) << "told from within connect()";
    if (!run_until([&] { return !rank.failures.empty(); })) return "no failure";
    EXPECT_THAT(rank.connections, IsEmpty());
    return std::exchange(rank.failures, {}).front();
  }

  void expect_one_working_connection(Rank& a, Rank& b) {
    ASSERT_TRUE(run_until([&] { return !a.connections.empty() && !b.connections.empty(); }));
    a.connection().post(text_bytes("to b"));
    b.connection().post(text_bytes("to a"));
    ASSERT_TRUE(run_until([&] { return a.frames.size() + b.frames.size() == 2; }));
    settle();
    EXPECT_THAT(a.peers, ElementsAre(b.name));
    EXPECT_THAT(b.peers, ElementsAre(a.name));
    EXPECT_EQ(a.breaks.size() + b.breaks.size() + a.failures.size() + b.failures.size(), 0U);
  }

  Fd take_call(const Fd& listener) {
    fcntl(listener.get(), F_SETFL, O_NONBLOCK);
    Fd socket;
    run_until(
        [&] { return static_cast<bool>(socket = Fd(accept(listener.get(), nullptr, nullptr))); });
    return socket;
  }

  // Takes one call on `listener`, reads its Hello, and replies.
  Fd reply_once(const Fd& listener, ByteView reply) {
    Fd socket = take_call(listener);
    await<Hello>(socket);
    write_all(socket, reply);
    return socket;
  }

  // The called end's first step. Returns the challenge.
  Answer challenge(const Fd& socket, const Hello& hello) {
    const Answer answer =
        with_proof({.verdict = Verdict::kChallenge, .nonce = Nonce::fresh()}, hello, secret_);
    write_all(socket, bytes_of(answer));
    return answer;
  }
};

Fd listening_socket(int backlog) {
  Fd socket = bound_socket();
  listen(socket.get(), backlog);
  return socket;
}

// While it lives, the process can open no further descriptor.
class NoDescriptors {
 public:
  NoDescriptors() {
    getrlimit(RLIMIT_NOFILE, &saved_);
    const rlimit low{.rlim_cur = 128, .rlim_max = saved_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &low);
    while (Fd next{dup(STDERR_FILENO)}) taken_.push_back(std::move(next));
  }
  ~NoDescriptors() { setrlimit(RLIMIT_NOFILE, &saved_); }

 private:
  rlimit saved_{};
  std::vector<Fd> taken_;
};

TEST_F(Handshake, ConnectsOverIpv4WhileBothRanksCompute) {
  Rank& a = add_rank();
  Rank& b = add_rank();
  a.computes = b.computes = true;
  join(a, b);
  a.computes = b.computes = false;
  expect_one_working_connection(a, b);
  EXPECT_EQ(a.connection().label().kind, "IPv4");
  EXPECT_EQ(b.connection().label().device, "lo");
}

TEST_F(Handshake, ConnectsOverIpv6) {
  if (!has_ipv6()) GTEST_SKIP() << "loopback has no IPv6 address";
  Rank& a = add_rank();
  Rank& b = add_rank();
  join(a, b, "::1");
  expect_one_working_connection(a, b);
  EXPECT_EQ(b.connection().label().kind, "IPv6");
}

TEST_F(Handshake, CrossedCallsEndAsOneConnectionInEveryOrder) {
  constexpr unsigned kTurns = 9;
  for (unsigned order = 0; order < 1U << kTurns; ++order) {
    SCOPED_TRACE(order);
    ranks_.clear();
    Rank& a = add_rank();
    Rank& b = add_rank();
    a.call(b);
    b.call(a);
    for (unsigned turn = 0; turn < kTurns; ++turn)
      ((order >> turn & 1) != 0 ? a : b).loop.dispatch_control();
    ASSERT_NO_FATAL_FAILURE(expect_one_working_connection(a, b));
  }
}

TEST_F(Handshake, TheOtherCallServesWhenThePrevailingOneFails) {
  Rank& a = add_rank({.answer = 5 * kBrief});
  Rank& b = add_rank();
  const Fd deaf = listening_socket(8);
  a.call(b.name, address_of(deaf));
  settle();
  b.call(a);
  expect_one_working_connection(a, b);
}

TEST_F(Handshake, AWrongSecretFails) {
  Rank& a = add_rank();
  secret_ = Secret::random();
  Rank& b = add_rank();
  a.call(b);
  EXPECT_THAT(failure_of(a), HasSubstr("another job"));
  EXPECT_THAT(b.peers, IsEmpty());
}

TEST_F(Handshake, WhoeverHasThePortLearnsNothingAndIsNotBelieved) {
  Rank& a = add_rank();
  const Fd listener = listening_socket(8);
  const auto expect_disbelief = [&](const std::function<Answer(const Hello&)>& forge) {
    a.call(kNobody, address_of(listener));
    const Fd called = take_call(listener);
    const auto hello = await<Hello>(called);
    EXPECT_TRUE(std::ranges::search(bytes_of(hello), bytes_of(secret_).first(8)).empty());
    write_all(called, bytes_of(forge(hello)));
    EXPECT_THAT(failure_of(a), HasSubstr("cannot prove"));
  };
  expect_disbelief([](const Hello&) { return Answer{}; });
  expect_disbelief([](const Hello& hello) {
    return Answer{.verdict = Verdict::kChallenge, .nonce = hello.nonce, .proof = hello.proof};
  });
  // What was a good answer to an earlier call with the same names and number.
  expect_disbelief([&](Hello hello) {
    hello.nonce = Nonce::fresh();
    hello.proof = proof_of(hello, secret_);
    return with_proof({.verdict = Verdict::kChallenge}, hello, secret_);
  });
}

TEST_F(Handshake, AChallengeIsNoAcceptance) {
  Rank& a = add_rank();
  const Fd listener = listening_socket(8);
  a.call(kNobody, address_of(listener));
  const Fd called = take_call(listener);
  Answer answer = challenge(called, await<Hello>(called));
  await<Proof>(called);
  answer.verdict = Verdict::kAccepted;
  write_all(called, bytes_of(answer));
  EXPECT_THAT(failure_of(a), HasSubstr("cannot prove"));
}

TEST_F(Handshake, ACallCannotBeReplayedOrAnsweredByReflection) {
  Rank& a = add_rank();
  const Hello hello = hello_to(a);
  const Fd first = connect_to(a.port());
  write_all(first, bytes_of(hello));
  const Proof response = response_to(await<Answer>(first), hello, secret_);
  write_all(first, bytes_of(response));
  ASSERT_EQ(await<Answer>(first).verdict, Verdict::kAccepted);

  for (const bool reflects : {false, true}) {
    const Fd again = connect_to(a.port());
    write_all(again, bytes_of(hello));
    const auto answer = await<Answer>(again);
    write_all(again, bytes_of(reflects ? answer.proof : response));
    EXPECT_TRUE(run_until([&] { return is_closed(again); }));
  }
  EXPECT_EQ(a.peers.size(), 1U);
}

TEST_F(Handshake, ACallCannotBePassedOn) {
  Rank& a = add_rank();
  Rank& b = add_rank();
  const Fd listener = listening_socket(8);
  a.call(b.name, address_of(listener));
  const Fd called = take_call(listener);
  auto hello = await<Hello>(called);
  for (const Verdict verdict : {Verdict::kWrongAddress, Verdict::kWrongJob}) {
    const Fd onward = connect_to(b.port());
    write_all(onward, bytes_of(hello));
    EXPECT_EQ(await<Answer>(onward).verdict, verdict);
    hello.port = b.port();
  }
}

TEST_F(Handshake, ACrowdOfGoodCallersIsNotThinnedOut) {
  Rank& a = add_rank();
  std::vector<std::pair<Fd, Hello>> callers;
  for (std::size_t i = 0; i < 2 * Acceptor::kMaxStrangers; ++i) {
    const auto& [socket, hello] = callers.emplace_back(connect_to(a.port()), hello_to(a));
    write_all(socket, bytes_of(hello));
    step();
  }
  for (const auto& [socket, hello] : callers) respond(socket, hello);
  EXPECT_TRUE(run_until([&] { return a.peers.size() == callers.size(); }));
}

TEST_F(Handshake, OnlyACallThatNoHostTakesCanBeHurried) {
  Rank& a = add_rank({.connect = std::chrono::hours(1)});
  Rank& b = add_rank();
  b.stopped = true;
  a.call(b);
  ASSERT_TRUE(run_until([&] { return a.network->reach_of(b.name) == Reach::kHostWaits; }));
  a.network->hurry(b.name);

  // The kernel ignores a call to a listener whose queue is full.
  const Fd full = listening_socket(0);
  const Fd queued = connect_to(port_of(full));
  a.call(kNobody, address_of(full));
  settle();
  EXPECT_EQ(a.network->reach_of(kNobody), Reach::kNothing);
  a.network->hurry(kNobody);
  EXPECT_THAT(failure_of(a), HasSubstr("no reply"));

  b.stopped = false;
  expect_one_working_connection(a, b);
}

TEST_F(Handshake, ABrokenConnectionKnowsWhatItDelivered) {
  using Lost = std::optional<std::size_t>;
  for (const auto& [size, lost] : {std::pair(0, Lost(0)), {16, Lost(1)}, {100, Lost()}}) {
    Rank& a = add_rank();
    Rank& b = add_rank();
    join(a, b);
    const Bytes frame = pattern(100, 1);
    a.connection().post(frame);
    ASSERT_TRUE(run_until([&] { return !b.frames.empty(); }));
    // It brings TCP's acknowledgement.
    b.connection().post(frame);
    ASSERT_TRUE(run_until([&] { return !a.frames.empty(); }));
    a.connection().close();
    if (size != 0) a.connection().post(ByteView(frame).first(size));
    ASSERT_TRUE(run_until([&] { return !a.breaks.empty(); }));
    EXPECT_EQ(a.lost_bare_frames, lost);
  }
}

TEST_F(Handshake, AWrongRankFails) {
  Rank& a = add_rank();
  Rank& b = add_rank();
  a.call(kNobody, b.network->address());
  EXPECT_THAT(failure_of(a), HasSubstr("another rank"));
  EXPECT_THAT(b.peers, IsEmpty());
}

TEST_F(Handshake, AnotherVersionIsToldOursAndRefused) {
  Rank& a = add_rank();
  const Fd caller = connect_to(a.port());
  write_all(caller, bytes_of(Preamble{kHelloPreamble.magic, kWireVersion + 1}));
  Answer answer{.preamble = {}};
  ASSERT_TRUE(
      run_until([&] { return recv(caller.get(), &answer, sizeof answer, MSG_DONTWAIT) >= 0; }));
  EXPECT_EQ(answer.preamble.version, kWireVersion);
  EXPECT_EQ(answer.verdict, Verdict::kWrongVersion);

  const Fd listener = listening_socket(8);
  a.call(kNobody, address_of(listener));
  const Fd called = reply_once(listener, bytes_of(Preamble{kAnswerPreamble.magic, 999}));
  EXPECT_THAT(failure_of(a), HasSubstr("wire version 999"));
}

TEST_F(Handshake, AnotherServiceIsNotTakenForAPeer) {
  Rank& a = add_rank();
  const Fd listener = listening_socket(8);
  a.call(kNobody, address_of(listener));
  const Fd called = reply_once(listener, bytes_of(hello_to(a)));
  EXPECT_THAT(failure_of(a), HasSubstr("not RailMPI"));
}

TEST_F(Handshake, ACallerThatIsDroppedCallsAgain) {
  Rank& a = add_rank();
  const Fd listener = listening_socket(8);
  a.call(kNobody, address_of(listener));
  reply_once(listener, {});
  const Fd called = take_call(listener);
  const auto hello = await<Hello>(called);
  challenge(called, hello);
  await<Proof>(called);
  write_all(called, ByteWriter()
                        .put(with_proof({}, hello, secret_))
                        .put(RecordHeader{RecordKind::kFrame, 0})
                        .view());
  ASSERT_TRUE(run_until([&] { return a.frames.size() == 1; }));
  EXPECT_THAT(a.failures, IsEmpty());
}

TEST_F(Handshake, AClosedPortAndABadAddressFailWithTheirCauses) {
  Rank& a = add_rank();
  const Fd closed = bound_socket();
  a.call(kNobody, address_of(closed));
  EXPECT_THAT(failure_of(a), AllOf(HasSubstr("to 127.0.0.1 port"), HasSubstr("refused")));
  EXPECT_EQ(a.reach_at_failure, Reach::kHostRefuses);
  a.call(kNobody, text_bytes("?"));
  EXPECT_THAT(failure_of(a), HasSubstr("does not listen"));
}

TEST_F(Handshake, EachStepHasATimeLimit) {
  Rank& a = add_rank({.connect = kBrief, .answer = kBrief});
  const Fd deaf = listening_socket(0);
  a.call(kNobody, address_of(deaf));
  EXPECT_THAT(failure_of(a), HasSubstr("no answer"));
  // That call fills the listener's queue, so the kernel ignores the next.
  a.call(kNobody, address_of(deaf));
  EXPECT_THAT(failure_of(a), HasSubstr("no reply"));
}

TEST_F(Handshake, ACallerThatHasGivenUpIsNotConnected) {
  Rank& a = add_rank({.answer = kBrief});
  Rank& b = add_rank();
  b.stopped = true;
  a.call(b);
  EXPECT_THAT(failure_of(a), HasSubstr("no answer"));
  b.stopped = false;
  settle();
  EXPECT_THAT(b.peers, IsEmpty());
}

TEST_F(Handshake, AHelloMayComeInPieces) {
  Rank& a = add_rank();
  const Fd caller = connect_to(a.port());
  const Hello hello = hello_to(a);
  for (const std::byte& each : bytes_of(hello)) {
    write_all(caller, {&each, 1});
    step();
  }
  const Proof response = response_to(await<Answer>(caller), hello, secret_);
  for (const std::byte& each : response.bytes) {
    write_all(caller, {&each, 1});
    step();
  }
  ASSERT_TRUE(run_until([&] { return !a.peers.empty(); }));
  EXPECT_THAT(a.peers, ElementsAre(hello.from));
}

TEST_F(Handshake, GarbageAndHalfAHelloAreDropped) {
  Rank& a = add_rank({.hello = kBrief});
  const Hello hello = hello_to(a);
  const Bytes noise = pattern(5000, 1);
  for (const ByteView bytes : {text_bytes("GET / HTTP/1.0\r\n\r\n"), ByteView(noise),
                               bytes_of(hello).first(3), bytes_of(hello).first(sizeof hello - 1)}) {
    const Fd stray = connect_to(a.port());
    write_all(stray, bytes);
    EXPECT_TRUE(run_until([&] { return is_closed(stray); }));
  }
  EXPECT_THAT(a.peers, IsEmpty());
}

TEST_F(Handshake, HundredsOfStraysHoldFewDescriptorsAndHarmNothing) {
  Rank& a = add_rank();
  Rank& b = add_rank();
  const Hello hello = hello_to(b);
  std::vector<Fd> strays;
  for (int i = 0; i < 400; ++i) {
    strays.push_back(connect_to(b.port()));
    if (i % 4 != 0) write_all(strays.back(), bytes_of(hello).first(20));
    if (i % 50 == 0) settle();
  }
  settle();
  EXPECT_LE(connected_sockets().size(), strays.size() + Acceptor::kMaxStrangers);
  a.call(b);
  expect_one_working_connection(a, b);
}

TEST_F(Handshake, RunningOutOfDescriptorsIsExplainedAtEitherEnd) {
  Rank& a = add_rank();
  Rank& b = add_rank();
  // UBSan needs descriptors the first time that it checks a type, so a call fails once beforehand.
  const fabric::TcpEnd end{fabric::Address::parse("fe80::1").value(), "not/a/name"};
  a.network->connect(b.name, bytes_of(ListenAddress{.ipv6_port = 1}), fabric::TcpRail{{end, end}});
  EXPECT_THAT(failure_of(a), HasSubstr("cannot find interface"));

  bool listener_spins = true;
  a.call(b);
  {
    const NoDescriptors exhausted;
    run_until([&] { return !a.failures.empty(); });
    listener_spins = b.loop.dispatch_control();
  }
  {
    const NoDescriptors exhausted;
    a.call(b);
    run_until([&] { return a.failures.size() == 2; });
  }
  EXPECT_THAT(std::exchange(a.failures, {}),
              ElementsAre(AllOf(HasSubstr("the peer has too many"), HasSubstr("ulimit -n")),
                          AllOf(HasSubstr("cannot make a socket"), HasSubstr("ulimit -n"))));
  EXPECT_FALSE(listener_spins);
  a.call(b);
  expect_one_working_connection(a, b);
}

// In a network namespace of its own, where loopback is the only interface and may be changed.
class PrivateNetwork : public Handshake {
 protected:
  void SetUp() override {
    if (!home_ || unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "cannot make a network namespace";
    const Fd control(socket(AF_INET, SOCK_DGRAM, 0));
    ifreq request{};
    std::string_view("lo").copy(request.ifr_name, IFNAMSIZ);
    request.ifr_flags = IFF_UP;
    ASSERT_EQ(ioctl(control.get(), SIOCSIFFLAGS, &request), 0);
  }
  void TearDown() override { setns(home_.get(), CLONE_NEWNET); }

  Fd home_{::open("/proc/thread-self/ns/net", O_RDONLY)};
};

TEST_F(PrivateNetwork, OnlyAnOpenListenerAnswersOnEveryAddress) {
  Rank& a = add_rank();
  Rank& closed = add_rank({}, true);
  Rank& everywhere = add_rank({}, false);
  a.call(closed, "127.0.0.2");
  EXPECT_THAT(failure_of(a), HasSubstr("refused"));
  a.call(everywhere, "127.0.0.2");
  expect_one_working_connection(a, everywhere);
  EXPECT_EQ(everywhere.connection().label().kind, "IPv4");
}

TEST_F(PrivateNetwork, ConnectsOverALinkLocalAddress) {
  if (!has_ipv6()) GTEST_SKIP() << "loopback has no IPv6 address";
  const Fd control(socket(AF_INET6, SOCK_DGRAM, 0));
  in6_ifreq request{.ifr6_addr = {}, .ifr6_prefixlen = 64, .ifr6_ifindex = 1};
  std::memcpy(&request.ifr6_addr, fabric::Address::parse("fe80::1")->bytes.data(),
              sizeof(in6_addr));
  ASSERT_EQ(ioctl(control.get(), SIOCSIFADDR, &request), 0);
  Rank& a = add_rank({}, false);
  Rank& b = add_rank({}, false);
  // The kernel takes a moment to put a new address to use.
  ASSERT_TRUE(run_until([&] {
    a.failures.clear();
    a.call(b, "fe80::1");
    run_until([&] { return !a.peers.empty() || !a.failures.empty(); });
    return !a.peers.empty();
  }));
  expect_one_working_connection(a, b);
}

TEST_F(PrivateNetwork, WorksWhereIpv6IsDisabled) {
  if (const Fd setting{::open("/proc/sys/net/ipv6/conf/all/disable_ipv6", O_WRONLY)}) {
    ASSERT_EQ(write(setting.get(), "1", 1), 1);
  }
  if (has_ipv6()) GTEST_SKIP() << "cannot disable IPv6";
  for (const bool loopback_only : {true, false}) {
    Rank& a = add_rank({}, loopback_only);
    Rank& b = add_rank({}, loopback_only);
    a.call(b);
    expect_one_working_connection(a, b);
  }
}

}  // namespace
}  // namespace railmpi::transport::tcp
